#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/log.h"
#include "cli/device_options.h"
#include "cli/rank_options.h"
#include "cli/run_options.h"
#include "io/feature_moments.h"
#include "io/input_files.h"
#include "model/model_edits.h"
#include "nnet/priors.h"

namespace senone {
namespace {

namespace fs = std::filesystem;

// What a run holds from before its data is read until it ends.
class Workplace {
 public:
  // Completes the options with the precision, the link between ranks and the memory limit.
  Workplace(RunOptions& options, DeviceOptions device, fs::path path) : path_(std::move(path)) {
    Sharing& sharing = options.trainer.sharing;
    Ranks& ranks = *sharing.ranks;
    if (options.IsOnline()) device.precision = Precision::kFp32;  // Single frames gain nothing from less.
    compute_ = device.Open();
    options.trainer.precision = compute_.precision;
    if (sharing.sync != Sync::kNone) link_ = Link::Open(ranks, GetDevice());
    sharing.link = link_.get();
    options.data.memory_limit = options.MemoryLimit(GetDevice(), ranks);
    if (ranks.Leads()) directory_ = std::make_unique<const RunDirectory>(path_);
    ranks.AwaitAll();
  }

  Device& GetDevice() const { return *compute_.device; }
  const RunDirectory* Directory() const { return directory_.get(); }  // Only rank 0 has it.

  // For the corpus's copy on disk. Another machine may not see rank 0's directory.
  fs::path Scratch() const { return fs::is_directory(path_) ? path_ : fs::temp_directory_path(); }

 private:
  fs::path path_;
  Compute compute_;
  std::unique_ptr<Link> link_;
  std::unique_ptr<const RunDirectory> directory_;
};

// Reads the model that the run starts from, and lets the options take their defaults from it.
ModelBundle OpenModel(RunOptions& options, const std::string& model_name, const fs::path& directory) {
  Ranks& ranks = *options.trainer.sharing.ranks;
  options.CheckSharing(model_name);
  ModelBundle model = ReadStartingModel(model_name, options.start, options.run.seed);
  // The transform may be the directory's own, and its moments have then been read with it.
  InputFiles::AllowReplacing(FileIn(directory, kFeatureMoments));
  if (model.run && !ranks.Any(ranks.Leads() && !model.is_whole_run && BeganWithoutInheriting(directory)))
    options.Inherit(model.training_options);
  options.ChooseOptimizer();
  return model;
}

TrainingData ReadFrameTargets(RunOptions& options, ModelBundle& model, const Workplace& workplace) {
  DataOptions& tables = options.data.tables;
  model.htk = tables.htk = model.HtkOptionsFor(tables.features, tables.htk);
  DataShape shape = DataShapeOf(model.transform, model.network, options.trainer);
  if (options.start.TakesOutputsFromData()) {
    shape.num_outputs = options.num_outputs;
    model.units.reset();
  }
  if (model.units) {
    model.lexicon = model.LexiconOfRun();
    model.ngrams = model.NgramsOfRun();
  }
  tables.front_end = model.front_end;
  return {options.data, shape, workplace.Scratch(), options.trainer.sharing};
}

TrainingData ReadTranscribed(RunOptions& options, ModelBundle& model, const Workplace& workplace) {
  DataOptions& tables = options.data.tables;
  model.htk = tables.htk = model.HtkOptionsFor(tables.features, tables.htk);
  options.data.spoken =
      options.transcripts.Open(options.trainer.objective, options.data, model, options.start);
  options.run.starts_trained = options.run.starts_trained && !options.start.new_output_layer;
  DataShape shape = DataShapeOf(model.transform, model.network, options.trainer);
  shape.num_outputs = options.data.spoken->GetTranscripts().GetUnits().NumOutputs();
  if (options.start.architecture) shape.stride = options.start.sizes.stride;
  TrainingData data(options.data, shape, workplace.Scratch(), options.trainer.sharing);
  options.trainer.transcripts =
      std::make_shared<TranscriptTraining>(data.Spoken()->Objective(), data.Spoken()->Bands(data.Moments()));
  options.data.spoken.reset();  // It holds device memory, so it must go with the data, before the device.
  return data;
}

// A data directory stands for the features and the targets. Returns the model's name.
std::string TakeArguments(std::span<const std::string> arguments, RunOptions& options) {
  DataOptions& tables = options.data.tables;
  if (arguments.size() == 4) {
    tables.features = arguments[0];
    tables.targets = arguments[1];
    return arguments[2];
  }
  const auto text_of = [](const std::string& directory) {
    for (const char* name : {"wav.scp", "text"}) {
      if (!HasFile(directory, name)) Fail("{} is no data directory: it has no {}", directory, name);
    }
    return FileIn(directory, "text");
  };
  tables.features = arguments[0];
  tables.targets = text_of(arguments[0]);
  tables.target_format = TargetFormat::kText;
  if (options.transcripts.utt2spk.empty() && HasFile(arguments[0], "utt2spk"))
    options.transcripts.utt2spk = FileIn(arguments[0], "utt2spk");
  if (fs::is_directory(options.data.cv_features) && options.data.cv_targets.empty())
    options.data.cv_targets = text_of(options.data.cv_features);
  if (arguments.size() == 3) return arguments[1];
  if (!options.start.architecture) options.start.architecture = Architecture::kCnnTdnnf;
  return "-";
}

void CheckOutputsFromLabels(const RunOptions& options, const TrainingData& data) {
  const std::vector<float>& counts = data.ClassCounts();
  if (counts.empty()) Fail("no frame of {} has a target", options.data.tables.targets);
  const auto unseen = std::ranges::count(counts, kCountOfUnseenClass);
  if (options.num_outputs == 0 && options.trainer.objective == Objective::kXent &&
      2 * unseen > std::ssize(counts)) {
    Warn("the highest label is {}, but {} of those below it never occur", counts.size() - 1, unseen);
  }
}

void FitModel(RunOptions& options, const TrainingData& data, ModelBundle& model) {
  const DataOptions& tables = options.data.tables;
  const int outputs = data.Shape().num_outputs;
  options.start.sizes.frames = data.TrainSet().frames;
  if (model.run) WarnOfMismatch(data.Moments(), model.feature_moments, tables.features);
  WithContext(fmt::format("the network with {} outputs for {}", outputs, tables.targets), [&] {
    FitStartingModel(model, options.start, data.Moments(), outputs, options.trainer.objective,
                     options.run.seed);
  });
}

void TrainModel(RunOptions& options, TrainingData& data, ModelBundle model, const Workplace& workplace) {
  options.FitTo(model.network, data.TrainSet().frames);
  Model network = model.network;  // Only this copy is frozen, so the written model keeps its coefficients.
  Freeze(std::span(network.layers).first(options.run.frozen_layers));
  Job job(workplace.GetDevice(), model.transform, std::move(network), options.trainer,
          options.data.tables.htk.margins);
  RunTraining(job, data, std::move(model), workplace.Directory(), options.run);
}

void Train(CommandLine& command_line, RankOptions& rank_options) {
  RunOptions options;
  DeviceOptions device{.yes_needs_gpu = true};
  options.Register(command_line);
  device.Register(command_line);
  rank_options.Register(command_line, options.run.block_frames);
  const auto arguments = command_line.Parse(2, 4);
  // A table, with an argument missing. Anything else is meant as a data directory, and is checked as one.
  if (arguments.size() < 4 && arguments[0].contains(':') && !fs::is_directory(arguments[0]))
    command_line.FailWithUsage();
  const std::string model_name = TakeArguments(arguments, options), &directory = arguments.back();
  if (directory.empty()) Fail("<exp-dir> is empty; write . for the current directory");
  options.Check(model_name);
  options.run.command = command_line.Text();
  options.trainer.sharing = rank_options.Join(command_line, options.run.block_frames, device);
  options.data.tables.audio_threads = device.Threads();

  ModelBundle model = OpenModel(options, model_name, directory);
  const Workplace workplace(options, device, directory);
  TrainingData data =
      (options.HasTranscripts() ? ReadTranscribed : ReadFrameTargets)(options, model, workplace);
  if (options.start.TakesOutputsFromData() && !options.HasTranscripts())
    CheckOutputsFromLabels(options, data);
  FitModel(options, data, model);
  TrainModel(options, data, std::move(model), workplace);
}

}  // namespace
}  // namespace senone

int main(int argc, char** argv) {
  const senone::Usage usage{"nnet-train",
                            "<data-dir> [<model>] <exp-dir>\n   or:   nnet-train [options] <features> "
                            "<targets> <model-or-prototype> <exp-dir>",
                            "Trains a network epoch after epoch, and leaves the model, its feature "
                            "transform, its priors and a report\n"
                            "in <exp-dir>. The model may be an earlier run's directory, to train it further. "
                            "If it is stopped, the same\n"
                            "command resumes. Under mpirun or srun, the ranks train it together.",
                            "--lexicon=lexicon.txt data/train exp/am"};
  senone::RankOptions ranks;
  return ranks.Run(usage, argc, argv,
                   [&](senone::CommandLine& command_line) { senone::Train(command_line, ranks); });
}
