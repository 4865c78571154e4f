#include <optional>

#include "base/log.h"
#include "cli/device_options.h"
#include "cli/model_arguments.h"
#include "cli/training_options.h"
#include "model/model_file.h"
#include "nnet/network.h"
#include "nnet/registry.h"
#include "train/training_run.h"

namespace senone {
namespace {

Batching BatchingFor(const Model& model) {
  const Context context = ContextOf(model.layers);
  if (context == Context::kFrame) return Batching::kFrames;
  return context == Context::kPast ? Batching::kChunks : Batching::kUtterances;
}

void Train(CommandLine& command_line) {
  TrainingRunOptions run;
  run.data.target_format = TargetFormat::kAlignment;
  run.batching = {.randomizer_size = 1 << 18, .num_streams = 10, .max_batch_frames = 15000};
  TrainerOptions trainer;
  DeviceOptions device{.yes_needs_gpu = true};
  std::string transform_name;
  std::optional<Batching> batching;
  std::optional<float> learn_rate, momentum;
  command_line.Add("cv-features", &run.cv_features,
                   "Features to cross-validate on (default: a tenth of the utterances)");
  command_line.Add("cv-targets", &run.cv_targets, "Their targets (default: <targets>)");
  command_line.AddChoice<TargetFormat>("target-format", &run.data.target_format,
                                       {{"ali", TargetFormat::kAlignment},
                                        {"post", TargetFormat::kPosterior},
                                        {"matrix", TargetFormat::kMatrix}},
                                       "A pdf id for each frame, sparse posteriors, or dense rows");
  command_line.Add("learn-rate", &learn_rate,
                   "For gradients that are sums over the batch (default: 0.008 on frames, else 0.0001)",
                   kNotNegative);
  command_line.Add("momentum", &momentum, "Momentum (default: 0 on frames, else 0.9)", kMomentumBounds);
  command_line.Add("max-epochs", &run.schedule.max_epochs, "Stop after so many epochs at the latest",
                   kNotNegative);
  command_line.Add("start-halving-impr", &run.schedule.start_halving_gain,
                   "Start halving the rate below this relative gain", {0, 1});
  command_line.Add("end-halving-impr", &run.schedule.end_halving_gain, "Then stop below this relative gain",
                   {0, 1});
  command_line.Add("halving-factor", &run.schedule.halving_factor, "What halving multiplies the rate by",
                   {0, 1});
  command_line.Add("seed", &run.seed, "Seed for a prototype's parameters, shuffling and dropout");
  command_line.AddChoice<Batching>(
      "batching", &batching,
      {{"frames", Batching::kFrames}, {"chunks", Batching::kChunks}, {"utterances", Batching::kUtterances}},
      "What an update takes (default: utterances if the network splices or looks ahead, chunks if it is "
      "recurrent, else frames)");
  RegisterFrameOptions(command_line, run.batching);
  RegisterStreamCount(command_line, run.batching);
  RegisterChunkSteps(command_line, run.batching);
  RegisterBatchFrames(command_line, run.batching);
  RegisterTrainingOptions(command_line, transform_name, run.data, trainer);
  device.Register(command_line);

  const auto arguments = command_line.Parse(4, 4);
  if (run.cv_features.empty() && !run.cv_targets.empty()) Fail("--cv-targets needs --cv-features");
  if (arguments[3].empty()) Fail("<exp-dir> is empty; write . for the current directory");
  run.data.features = arguments[0];
  run.data.targets = arguments[1];
  run.directory = arguments[3];
  Model model = NonEmpty(ReadOrInitializeModel(arguments[2], Components(), run.seed), arguments[2]);
  Model transform = ReadFeatureTransform(transform_name, model, arguments[2]);
  run.batching.batching = batching.value_or(BatchingFor(model));
  const bool on_frames = run.batching.batching == Batching::kFrames;
  run.learn_rate = learn_rate.value_or(on_frames ? 0.008F : 0.0001F);
  trainer.sgd.momentum = momentum.value_or(on_frames ? 0 : 0.9F);

  const Compute compute = device.Open();
  trainer.precision = compute.precision;
  Job job(*compute.device, std::move(transform), std::move(model), trainer);
  RunTraining(job, run);
}

}  // namespace
}  // namespace senone

int main(int argc, char** argv) {
  const senone::Usage usage{
      "nnet-train", "<features> <targets> <model-or-prototype> <exp-dir>",
      "Trains a network epoch after epoch, halving the learning rate as the cross-validation loss levels "
      "off.\n"
      "It leaves final.nnet, final.feature_transform and ali_train_pdf.counts in <exp-dir>.",
      "--feature-transform=splice.nnet scp:feats.scp ark:pdf.ark nnet.proto exp/dnn"};
  return senone::RunProgram(usage, argc, argv, senone::Train);
}
