#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/log.h"
#include "cli/device_options.h"
#include "cli/rank_options.h"
#include "cli/run_options.h"
#include "io/input_files.h"
#include "model/model_file.h"
#include "nnet/load_model.h"
#include "nnet/registry.h"

namespace senone {
namespace {

namespace fs = std::filesystem;

// The standard network for the data, and its transform unless one was given.
Model FittedModel(const RunOptions& options, const TrainingData& data, Model& transform) {
  const std::vector<float>& counts = data.ClassCounts();
  if (counts.empty()) Fail("no frame of {} has a target", options.data.tables.targets);
  const auto unseen = std::ranges::count(counts, 0.5F);
  if (options.num_outputs == 0 && options.trainer.objective == Objective::kXent &&
      2 * unseen > std::ssize(counts)) {
    Warn("the highest label is {}, but {} of those below it never occur", counts.size() - 1, unseen);
  }
  if (transform.layers.empty()) transform = StandardTransform(options.sizes.kind, data.Moments());
  const int outputs = data.Shape().num_outputs;
  return WithContext(fmt::format("the network with {} outputs for {}", outputs, options.data.tables.targets),
                     [&] {
                       return StandardModel(options.sizes, transform.OutputDim(), outputs,
                                            options.trainer.objective, options.run.seed);
                     });
}

void Train(CommandLine& command_line, RankOptions& rank_options) {
  RunOptions options;
  DeviceOptions device{.yes_needs_gpu = true};
  options.Register(command_line);
  device.Register(command_line);
  rank_options.Register(command_line, options.run.block_frames);
  const auto arguments = command_line.Parse(4, 4);
  const std::string& model_name = arguments[2];
  if (arguments[3].empty()) Fail("<exp-dir> is empty; write . for the current directory");
  options.Check(model_name);
  options.data.tables.features = arguments[0];
  options.data.tables.targets = arguments[1];
  options.run.command = command_line.Text();
  options.run.htk_config = options.data.tables.htk.keys.value_or("");
  Sharing& sharing = options.trainer.sharing;
  sharing = rank_options.Join(command_line, options.run.block_frames, device);
  options.CheckSharing(model_name);
  Ranks& ranks = *sharing.ranks;

  Model model;
  if (!options.architecture)
    model = NonEmpty(ReadOrInitializeModel(model_name, Components(), options.run.seed), model_name);
  Model transform = ReadFeatureTransform(options.transform_name, model, model_name);
  InputFiles::AllowReplacing(options.transform_name);  // By final.feature_transform, which is the same model.
  DataShape shape = DataShapeOf(transform, model, options.trainer);
  if (options.architecture) shape.num_outputs = options.num_outputs;

  if (options.IsOnline()) device.precision = Precision::kFp32;  // Single frames gain nothing from less.
  const Compute compute = device.Open();
  options.trainer.precision = compute.precision;
  const std::unique_ptr<Link> link =
      sharing.sync == Sync::kNone ? nullptr : Link::Open(ranks, *compute.device);
  sharing.link = link.get();
  options.data.memory_limit = options.MemoryLimit(*compute.device, ranks);
  const auto directory = ranks.Leads() ? std::make_unique<const RunDirectory>(arguments[3]) : nullptr;
  ranks.AwaitAll();
  // Another machine may not see rank 0's directory.
  TrainingData data(options.data, shape,
                    fs::is_directory(arguments[3]) ? fs::path(arguments[3]) : fs::temp_directory_path(),
                    sharing);
  if (options.architecture) model = FittedModel(options, data, transform);
  options.FitTo(model);
  Job job(*compute.device, std::move(transform), std::move(model), options.trainer,
          options.data.tables.htk.margins);
  RunTraining(job, data, directory.get(), options.run);
}

}  // namespace
}  // namespace senone

int main(int argc, char** argv) {
  const senone::Usage usage{"nnet-train", "<features> <targets> <model-or-prototype> <exp-dir>",
                            "Trains a network epoch after epoch, and leaves the model, its feature "
                            "transform, its priors and a report\n"
                            "in <exp-dir>. If it is stopped, the same command resumes. Under mpirun or srun, "
                            "the ranks train it together.",
                            "--arch=lstm scp:feats.scp ark:pdf.ark - exp/lstm"};
  senone::RankOptions ranks;
  return ranks.Run(usage, argc, argv,
                   [&](senone::CommandLine& command_line) { senone::Train(command_line, ranks); });
}
