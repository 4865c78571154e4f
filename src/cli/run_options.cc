#include "cli/run_options.h"

#include <algorithm>
#include <cmath>

#include "base/host_memory.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/training_options.h"
#include "io/read_again.h"
#include "model/model_edits.h"
#include "nnet/network.h"
#include "train/spellings.h"

namespace senone {
namespace {

Batching BatchingFor(const Model& model) {
  const Timing timing = TimingOf(model.layers);
  if (timing.IsFrameWise()) return Batching::kFrames;
  return timing.ReadsNeighbours() || timing.runs_backward || timing.one_output ? Batching::kUtterances
                                                                               : Batching::kChunks;
}

std::int64_t ParseBytes(const std::string& text) {
  constexpr std::string_view kUnits = "kmgt";
  constexpr double kFewestBytes = 1 << 16, kMostBytes = 0x1p60;
  std::string number = LowerCase(text);
  if (number.size() > 2 && number.ends_with('b') && kUnits.contains(number.end()[-2])) number.pop_back();
  const auto unit = kUnits.find(number.back());
  if (unit != std::string_view::npos) number.pop_back();
  const double bytes = std::ldexp(TryParse<double>(number).value_or(0),
                                  unit == std::string_view::npos ? 20 : 10 * (static_cast<int>(unit) + 1));
  const bool plausible = bytes >= kFewestBytes && bytes <= kMostBytes;
  if (!plausible)
    Fail("--memory-limit: expected a size from 64K up, such as 800M or 4G, found {}", Quoted(text));
  return static_cast<std::int64_t>(bytes);
}

}  // namespace

void RunOptions::Register(CommandLine& command_line) {
  constexpr Bounds kShare{0, 1};
  command_line.AddChoice<Architecture>("arch", &start.architecture,
                                       {{"dnn", Architecture::kDnn},
                                        {"tdnn", Architecture::kTdnn},
                                        {"rnn", Architecture::kRnn},
                                        {"lstm", Architecture::kLstm},
                                        {"blstm", Architecture::kBlstm},
                                        {"tdnnf", Architecture::kTdnnf},
                                        {"cnn-tdnnf", Architecture::kCnnTdnnf}},
                                       "A standard network that is fitted to the data; give - as the model "
                                       "(default for a data directory: cnn-tdnnf)");
  command_line.Add(
      "layers", &start.sizes.layers,
      "Its hidden layers; 0 for dnn 3, tdnn 5, rnn 2, lstm 2, blstm 3, and TDNN-F 6 to 16 by the data",
      {0, 1000});
  command_line.Add(
      "width", &start.sizes.width,
      "Its units or cells in each; 0 for dnn 512, blstm 192, TDNN-F 256 to 1280 by the data, else 256",
      {0, 1 << 15});
  command_line.Add("num-outputs", &num_outputs,
                   "Its outputs, or a new output layer's; 0 for one more than the highest label",
                   {0, kLargestDim});
  command_line.Add("dropout", &start.sizes.dropout, "Its dropout rate (default: TDNN-F 0.1, else 0.2)",
                   {0, 0.999});
  command_line.Add("stride", &stride_, "Its input frames for each output (default: 3 on transcripts, else 1)",
                   {1, 16});
  command_line.Add("utterance-mean", &start.sizes.utterance_mean,
                   "It subtracts each utterance's mean from the features, and so cannot stream");
  transcripts.Register(command_line);

  command_line.Add("new-output-layer", &start.new_output_layer,
                   "Replace the model's output layer by one that fits the targets");
  command_line.AddFlag("freeze", "N|true|false",
                       "Do not train the first N components; if true or bare, all below the output layer",
                       [this](const std::string& text) {
                         const std::string word = LowerCase(text);
                         const int count = word == "false" ? 0 : TryParse<int>(word).value_or(-1);
                         if (count < 0 && word != "true")
                           Fail("expected a number of components, true or false, found {}", Quoted(text));
                         freeze_ = word == "true" ? kAllButOutputLayer : count;
                       });

  command_line.Add("cv-features", &data.cv_features,
                   "Features to cross-validate on (default: a tenth of the utterances)");
  command_line.Add("cv-targets", &data.cv_targets, "Their targets (default: <targets>)");
  RegisterTargetFormat(command_line, data.tables);
  command_line.Add(
      "memory-limit", &memory_limit,
      "For the corpus, such as 800M or 4G; a larger one is streamed (default: half of all memory)");

  command_line.AddChoice<OptimizerKind>(
      "optimizer", &optimizer_, kOptimizerWords,
      "(default: an earlier run's; adamw with --arch; sgd if online, and otherwise)");
  command_line.Add(
      "learn-rate", &learn_rate_,
      "SGD's is for sums over the batch (default: adamw 0.002; sgd 0.008 on frames or online, else 0.0001; "
      "less for an earlier run's model)",
      kNotNegative);
  command_line.Add("momentum", &momentum_, "SGD's momentum (default: 0 on frames or online, else 0.9)",
                   kMomentumBounds);
  command_line.Add("weight-decay", &weight_decay_,
                   "AdamW's decay of weights (default: 0.3 on transcripts, else 0.05)", kNotNegative);
  command_line.Add("clip-norm", &clip_norm_,
                   "A limit on the gradient's norm per frame; 0 for none (default: adamw 1, sgd 0)",
                   kNotNegative);

  NewbobOptions& newbob = run.schedule.newbob;
  command_line.AddChoice<ScheduleKind>("schedule", &schedule_, kScheduleWords,
                                       "(default: cosine with adamw, else newbob)");
  command_line.Add("max-epochs", &run.schedule.max_epochs, "The cosine's length, and newbob's limit",
                   kNotNegative);
  command_line.Add("warmup-epochs", &warmup_epochs_,
                   "Over which the rate rises from 0 (default: a twentieth of the cosine, else 0)",
                   kNotNegative);
  command_line.Add("start-halving-impr", &newbob.start_halving_gain,
                   "Newbob starts halving the rate below this relative gain", kShare);
  command_line.Add("end-halving-impr", &end_halving_gain_,
                   "It then stops below this relative gain (default: 0.001 on frames or online, else 0)",
                   kShare);
  command_line.Add("halving-factor", &halving_factor_,
                   "What halving multiplies the rate by (default: 0.5 on frames or online, else 0.75)",
                   kShare);
  command_line.Add("dropout-schedule", &run.schedule.dropout,
                   "The rate of every Dropout over the run, such as 0,0.3@0.5,0");
  command_line.Add("seed", &run.seed, "Seed for the initial parameters, shuffling and dropout");
  command_line.Add("checkpoint-seconds", &run.checkpoint_seconds, "Between checkpoints within an epoch",
                   kNotNegative);

  command_line.AddChoice<Batching>(
      "batching", &batching_, kBatchingWords,
      "What an update takes (default: utterances if the network splices or looks ahead, chunks if it is "
      "recurrent, else frames)");
  command_line.Add("bptt", &bptt_,
                   "With --batching=online, the steps over which a frame's error is unrolled (default: 4)",
                   {0, 1000});
  RegisterFrameOptions(command_line, run.batching);
  command_line.Add("num-streams", &num_streams_,
                   "Utterances that are processed side by side (default: 256 on transcripts, else 10)",
                   {1, 1 << 16});
  RegisterChunkSteps(command_line, run.batching);
  command_line.Add("max-frames", &batch_frames_,
                   "Frames in a batch of whole utterances, padding included; a longer utterance goes alone "
                   "(default: 15000; on transcripts up to 20000, by the data)",
                   kPositive);
  command_line.AddChoice<Objective>(
      "objective-function", &objective_, kObjectiveWords,
      "The loss (default: an earlier run's; else mmi on transcripts, and xent)");
  RegisterTrainingOptions(command_line, start.transform_name, data.tables, trainer);
}

void RunOptions::Check(const std::string& model_argument) {
  const bool architecture = start.architecture.has_value();
  ArchitectureOptions& sizes = start.sizes;
  if (data.cv_features.empty() && !data.cv_targets.empty()) Fail("--cv-targets needs --cv-features");
  if (architecture && model_argument != "-")
    Fail("--arch stands in for the model, so give - in place of {}", model_argument);
  if (bptt_ && !IsOnline())
    Fail("--bptt is for --batching=online; the reach of BPTT in chunks is --batch-size");
  if (!architecture && model_argument == "-")
    Log("Reading the model from standard input, as there is no --arch");
  if (!architecture &&
      (sizes.layers != 0 || sizes.width != 0 || sizes.dropout || stride_ || sizes.utterance_mean))
    Fail("--layers, --width, --dropout, --stride and --utterance-mean need --arch");
  if (num_outputs != 0 && !start.TakesOutputsFromData())
    Fail("--num-outputs needs --arch or --new-output-layer");
  if (architecture && (start.new_output_layer || freeze_ != 0))
    Fail("--new-output-layer and --freeze are for a model that is given, not for --arch");
  sizes.kind = start.architecture.value_or(sizes.kind);
  sizes.stride = stride_.value_or(HasTranscripts() ? 3 : 1);
  trainer.objective = objective_.value_or(HasTranscripts() ? Objective::kMmi : Objective::kXent);
  if (TakesTranscripts(trainer.objective) != HasTranscripts()) {
    Fail("--objective-function={} needs {}", WordFor(kObjectiveWords, trainer.objective),
         HasTranscripts() ? "a target for each frame; on transcripts it may be mmi or ctc"
                          : "transcripts; give a data directory, or --target-format=text");
  }
  if (!HasTranscripts()) transcripts.RefuseAny();
  if (HasTranscripts() &&
      (num_outputs != 0 || batching_.value_or(Batching::kUtterances) != Batching::kUtterances))
    Fail(
        "on transcripts, batches are whole utterances and the units decide the outputs; leave out --batching "
        "and --num-outputs");
  WithContext("--dropout-schedule", [&] { return DropoutSchedule(run.schedule.dropout); });
}

void RunOptions::Inherit(std::map<std::string, std::string> earlier) {
  run.starts_trained = !start.new_output_layer;
  const Objective before =
      MeaningOf(kObjectiveWords, earlier["--objective-function"]).value_or(trainer.objective);
  if (!objective_ && run.starts_trained && TakesTranscripts(before) == HasTranscripts())
    trainer.objective = before;
  earlier_optimizer_ = MeaningOf(kOptimizerWords, earlier["--optimizer"]);
  earlier_learn_rate_ = TryParse<float>(earlier["--learn-rate"]);
}

bool RunOptions::HasOptionsOfSgd() const {
  return momentum_ || trainer.optimizer.l1_penalty > 0 || trainer.optimizer.l2_penalty > 0;
}

void RunOptions::ChooseOptimizer() {
  const bool prefers_adam =
      start.architecture ||
      ((earlier_optimizer_ == OptimizerKind::kAdamW || HasTranscripts()) && !HasOptionsOfSgd());
  OptimizerOptions& optimizer = trainer.optimizer;
  optimizer.kind =
      optimizer_.value_or(prefers_adam && !IsOnline() ? OptimizerKind::kAdamW : OptimizerKind::kSgd);
  if (optimizer.kind == OptimizerKind::kSgd && weight_decay_)
    Fail("--weight-decay is for --optimizer=adamw; sgd has --l2-penalty");
  if (optimizer.kind == OptimizerKind::kAdamW && HasOptionsOfSgd())
    Fail("--momentum, --l1-penalty and --l2-penalty are for --optimizer=sgd; adamw has --weight-decay");
}

void RunOptions::CheckSharing(const std::string& model_argument) const {
  if (IsOnline() && trainer.sharing.sync == Sync::kAllreduce)
    Fail("--batching=online has no gradients to sum, as it updates after every frame; use --sync=bmuf");
  if (trainer.sharing.ranks->Count() == 1) return;
  if (!start.architecture) RequireReadableAgain(model_argument, "each rank reads it");
  const auto text = [&](const std::string& targets) { return HasTranscripts() ? TextFileOf(targets) : ""; };
  for (const std::string& name : {start.transform_name, transcripts.lexicon, transcripts.utt2spk,
                                  transcripts.noise, text(data.tables.targets), text(data.cv_targets)}) {
    if (!name.empty()) RequireReadableAgain(name, "each rank reads it");
  }
}

std::int64_t RunOptions::MemoryLimit(const Device& device, Ranks& ranks) const {
  if (!memory_limit.empty()) return ParseBytes(memory_limit);
  const auto on_this_gpu =
      device.IsGpu() ? std::ranges::count(ranks.EachList(device.Serial()), device.Serial()) : 1;
  return static_cast<std::int64_t>(
      std::min(HostMemoryBytes() / ranks.Neighbours().size(), device.MemoryBytes() / on_this_gpu) / 2);
}

// The rate for a new model would throw a trained one out of its minimum. If the earlier run needed a rate
// that is lower still, so does this one.
float RunOptions::DefaultLearnRate(bool on_frames) const {
  const OptimizerKind kind = trainer.optimizer.kind;
  const bool adam = kind == OptimizerKind::kAdamW;
  float rate = adam ? 0.002F : on_frames ? 0.008F : 0.0001F;
  if (run.starts_trained) rate /= adam ? 4 : 8;
  const float earlier = earlier_optimizer_ == kind ? earlier_learn_rate_.value_or(0) : 0;
  // A new output layer under AdamW needs the full rate, however gently the rest was last tuned.
  return earlier > 0 && (run.starts_trained || !adam) ? std::min(rate, earlier) : rate;
}

int RunOptions::FrozenLayers(const Model& model) const {
  if (freeze_ == 0) return 0;
  const std::size_t count = freeze_ == kAllButOutputLayer ? CountBelowOutputLayer(model) : freeze_;
  const auto rest = std::span(model.layers).subspan(std::min(count, model.layers.size()));
  if (std::ranges::all_of(AllLayers(rest), [](const Layer* layer) { return layer->tensors.empty(); })) {
    Fail("--freeze leaves nothing to train: none of the model's {} components after the first {} has weights",
         model.layers.size(), count);
  }
  return static_cast<int>(count);
}

void RunOptions::FitTo(const Model& model, std::int64_t training_frames) {
  ScheduleOptions& schedule = run.schedule;
  if (!schedule.dropout.empty() && std::ranges::none_of(AllLayers(model.layers), [](const Layer* layer) {
        return layer->Is("Dropout");
      })) {
    Fail("--dropout-schedule needs a model with a <Dropout>");
  }
  run.frozen_layers = FrozenLayers(model);
  run.batching.batching = HasTranscripts() ? Batching::kTranscribed : batching_.value_or(BatchingFor(model));
  run.batching.num_streams = num_streams_.value_or(HasTranscripts() ? 256 : 10);
  run.batching.max_batch_frames = batch_frames_.value_or(15000);
  if (HasTranscripts()) transcripts.FitRun(training_frames, batch_frames_, run);
  OptimizerOptions& optimizer = trainer.optimizer;
  if (IsOnline()) trainer.online_bptt = bptt_.value_or(4);
  optimizer.decay_last = IsOnline();
  const bool on_frames = IsOnline() || run.batching.batching == Batching::kFrames,
             adam = optimizer.kind == OptimizerKind::kAdamW;
  schedule.learn_rate = learn_rate_.value_or(DefaultLearnRate(on_frames));
  optimizer.momentum = momentum_.value_or(adam || on_frames ? 0 : 0.9F);
  optimizer.weight_decay = weight_decay_.value_or(!adam ? 0 : HasTranscripts() ? 0.3F : 0.05F);
  optimizer.clip_norm = clip_norm_.value_or(adam ? 1 : 0);
  schedule.kind = schedule_.value_or(adam ? ScheduleKind::kCosine : ScheduleKind::kNewbob);
  schedule.prefers_last = HasTranscripts() && schedule.kind == ScheduleKind::kCosine;
  // Batches of sequences make the cv loss noisy, so that one poor epoch would end Kaldi's schedule too soon.
  schedule.newbob.halving_factor = halving_factor_.value_or(on_frames ? 0.5F : 0.75F);
  schedule.newbob.end_halving_gain = end_halving_gain_.value_or(on_frames ? 0.001F : 0);
  schedule.warmup_epochs = warmup_epochs_.value_or(
      schedule.kind == ScheduleKind::kCosine ? static_cast<float>(schedule.max_epochs) / 20 : 0);
}

}  // namespace senone
