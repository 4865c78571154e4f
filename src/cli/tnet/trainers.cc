// TNet, TNetCu and TRecurrentCu: one pass over the data, with TNet's result lines.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/log.h"
#include "cli/tnet/progress.h"
#include "cli/tnet/trainer_options.h"
#include "model/model_edits.h"
#include "model/model_file.h"
#include "nnet/network.h"
#include "nnet/registry.h"
#include "nnet/trimming_forwarder.h"
#include "train/epoch.h"
#include "train/job.h"

namespace senone {
namespace {

int SeedFromClock() {
  const auto ticks = std::chrono::system_clock::now().time_since_epoch().count();
  return 1 + static_cast<int>(ticks % (1 << 30));
}

// What TNet's schedulers read. One of them takes only digits and dots after `err/frm:`.
std::string LossReport(const LossTotals& totals, std::int64_t frames, Objective objective) {
  constexpr double kSmallestWithoutExponent = 1e-4;
  const bool xent = objective == Objective::kXent;
  const double loss = xent ? std::max(totals.loss, 0.0) : 2 * totals.loss,
               mean = loss / static_cast<double>(frames);
  const std::string figures =
      fmt::format("{:g} frames:{} err/frm:{}", loss, frames,
                  mean < kSmallestWithoutExponent ? fmt::format("{:.10f}", mean) : fmt::format("{:g}", mean));
  return xent ? fmt::format("Xent:{} correct[{:g}%]", figures, 100 * totals.correct / totals.weight)
              : fmt::format("Mse:{}", figures);
}

std::vector<Layer::Settings> SettingsOf(const Model& model) {
  std::vector<Layer::Settings> settings;
  std::ranges::transform(AllLayers(model.layers), std::back_inserter(settings), &Layer::settings);
  return settings;
}

void RestoreSettings(const std::vector<Layer::Settings>& settings, Model& model) {
  auto saved = settings.begin();
  for (Layer* layer : AllLayers(model.layers)) layer->settings = *saved++;
}

class TnetPass {
 public:
  TnetPass(TnetTool& tool, TnetTrainerOptions options)
      : tool_(tool), options_(std::move(options)), training_(!options_.cross_validate) {}

  void Run() {
    TnetTool::Models models = tool_.ReadModels();
    CheckModel(models.network);
    targets_ = OpenTargets();
    const std::string output = training_ ? TnetTool::AsOutput(options_.TargetModel(tool_.ModelName())) : "";

    // The factors belong to this pass, so the model is written with the settings that it came with.
    const std::vector<Layer::Settings> settings = SettingsOf(models.network);
    options_.rule.ApplyFactors(models.network);
    const Compute compute = tool_.OpenDevice();
    Job job(*compute.device, std::move(models.transform), std::move(models.network),
            EngineOptions(compute.precision), tool_.Htk().margins);
    const EpochResult result = RunPass(job);
    if (!std::isfinite(result.Loss()) || (training_ && !job.FetchModel())) {
      if (!training_) Fail("the model's outputs hold NaN or infinity");
      Fail("training diverged to NaN or infinity, so no model was written; lower LEARNINGRATE from {}",
           options_.rule.learning_rate);
    }
    RestoreSettings(settings, job.GetModel());
    if (training_) WriteModel(job.GetModel(), Components(), {}, output);
    PrintResult(result);
    if (options_.confusion_mode != ConfusionMode::kNone) PrintConfusions(job, compute.precision);
  }

 private:
  void CheckModel(const Model& network) const {
    try {
      PlanLoss(network.layers, options_.objective);
    } catch (const Error&) {  // Its message names an option of Kaldi's.
      Fail(
          "{}: cross-entropy needs a model that ends in <softmax> or <blocksoftmax>; for other outputs use "
          "-O mse",
          tool_.ModelName());
    }
    const auto is_sparse = [](const Layer* layer) { return layer->Is("SparseLinearity"); };
    if (options_.rule.l1 > 0 && std::ranges::none_of(AllLayers(network.layers), is_sparse))
      Warn("L1 has no effect, as {} has no <sparselinearity>", tool_.ModelName());
    if (training_ && !options_.online && !TimingOf(network.layers).IsFrameWise()) {
      Fail(
          "{} needs frames in their order, so {} cannot train it. Move any <expand> into the "
          "FEATURETRANSFORM, "
          "and train a recurrent model with TRecurrentCu or nnet-train",
          tool_.ModelName(), tool_.Name());
    }
  }

  std::unique_ptr<TargetTable> OpenTargets() const {
    if (options_.labels_in_mlf) {
      return TargetTable::Open("mlf:" + TnetTool::AsInput(options_.mlf), TargetFormat::kAlignment,
                               TnetTool::AsInput(options_.label_map), options_.label_files);
    }
    for (const HtkEntry& entry : tool_.Features().entries)
      TnetTool::AsInput(options_.label_files.Of(entry.logical_name));
    return TargetTable::InFiles(options_.label_files);
  }

  ExampleReader OpenExamples(const Job& job) const {
    return {tool_.OpenFeatures(),
            targets_,
            {.length_tolerance = 0, .may_skip = false, .htk = tool_.Htk()},
            job.Shape()};
  }

  TrainerOptions EngineOptions(Precision precision) const {
    TrainerOptions engine{precision, options_.objective, options_.rule.EngineOptions()};
    if (training_ && options_.online) engine.online_bptt = options_.bptt;
    return engine;
  }

  // Cross-validation gives the same figures however it is batched.
  BatchOptions BatchingFor(const Model& network) const {
    constexpr int kStreams = 32;
    if (training_ && options_.online) return {.batching = Batching::kOnline};
    if (!TimingOf(network.layers).IsFrameWise())
      return {.batching = Batching::kUtterances, .shuffle = false, .num_streams = kStreams};
    return {.shuffle = training_ && options_.randomize,
            .minibatch_size = options_.bunch_size,
            .randomizer_size = options_.cache_size};
  }

  EpochResult RunPass(Job& job) const {
    const BatchOptions batching = job.Checked(BatchingFor(job.GetModel()));
    const PassSettings pass{.training = training_,
                            .learn_rate = options_.rule.EngineRate(options_.online ? 1 : options_.bunch_size),
                            .seed = options_.seed != 0 ? options_.seed : SeedFromClock()};
    ExampleReader reader = OpenExamples(job);
    TnetTool::Print(fmt::format("===== {} {} STARTED =====\n", Title(), Activity()));
    if (training_)
      TnetTool::Print(fmt::format("Learning rate: {:g} Seed: {}\n", options_.rule.learning_rate, pass.seed));

    TnetProgress progress(tool_, options_.online || tool_.Traces(TnetTool::kDots));
    const UtteranceSource corpus = job.OpenCorpus(WindowsOf(reader));
    const auto watched_corpus = [&] {
      std::vector<Utterance> utterances = corpus();
      progress.Advance(utterances.size());
      return utterances;
    };
    const EpochResult result = RunEpoch(job.GetTrainer(), watched_corpus, batching, pass);
    progress.Finish();
    return result;
  }

  std::string Title() const { return options_.online ? tool_.Name() : "TNET"; }
  const char* Activity() const { return training_ ? "TRAINING" : "CROSSVALIDATION"; }

  void PrintResult(const EpochResult& result) const {
    const bool names_activity = tool_.IsForGpu() && !options_.online;
    tool_.PrintFinished(names_activity ? fmt::format("{} {}", Title(), Activity()) : Title(), result.frames,
                        /*spaced=*/!tool_.IsForGpu());
    TnetTool::Print(fmt::format("-- {}{}{}\n", training_ ? "TR" : "CV", options_.online ? "" : " ",
                                LossReport(result.totals, result.frames, options_.objective)));
    if (tool_.Traces(TnetTool::kProfile)) {
      TnetTool::Print(
          fmt::format("The pass took {:.3g} s, of which {:.3g} s went to features and their transform\n",
                      result.seconds, result.waiting_seconds));
    }
  }

  // Training keeps no frame's outputs, so this takes a pass of its own, with the final model.
  void PrintConfusions(Job& job, Precision precision) const {
    const Model model = Joined(job.Transform(), job.GetModel());
    ExampleReader reader = OpenExamples(job);
    const auto forwarder = CreateTrimmingForwarder(job.GetDevice(), precision, tool_.Htk().margins,
                                                   model.InputDim(), model.layers);
    TnetTool::Print(
        ConfusionReport(options_.confusion_mode, targets_->GetTraits().labels, reader, *forwarder));
  }

  TnetTool& tool_;
  TnetTrainerOptions options_;
  bool training_;
  std::shared_ptr<TargetTable> targets_;
};

int RunTnetTrainer(const std::string& program, TnetDevice device, bool online, const std::string& description,
                   int argc, const char* const* argv) {
  const TnetUsage usage{program, device, "TNET", description,
                        "-H nnet.init -S train.scp -I train.mlf -m labels -n 0.008 --TARGETMMF=nnet.iter1"};
  return TnetTool::Run(usage, argc, argv, [&](TnetTool& tool) {
    TnetTrainerOptions options{.online = online};
    options.Register(tool);
    tool.Parse();
    options.Check();
    TnetPass(tool, std::move(options)).Run();
  });
}

}  // namespace

int RunTNet(TnetDevice device, int argc, const char* const* argv) {
  return RunTnetTrainer("TNet", device, /*online=*/false,
                        "Trains for one epoch on bunches of shuffled frames, or cross-validates.", argc,
                        argv);
}

int RunTRecurrentCu(int argc, const char* const* argv) {
  return RunTnetTrainer(
      "TRecurrent", TnetDevice::kGpu, /*online=*/true,
      "Trains a recurrent model for one epoch, with an update after every frame, or cross-validates.", argc,
      argv);
}

}  // namespace senone
