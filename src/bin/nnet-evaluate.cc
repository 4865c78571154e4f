#include <cmath>
#include <optional>
#include <utility>

#include "base/log.h"
#include "cli/device_options.h"
#include "cli/training_options.h"
#include "io/feature_moments.h"
#include "io/output.h"
#include "train/run/starting_model.h"
#include "train/run/training_run.h"
#include "train/spellings.h"

namespace senone {
namespace {

// One pass without updates, as in cross-validation.
EpochResult Evaluate(Job& job, ExampleReader& reader, FeatureWatch& watch) {
  const ExampleSource windows = WindowsOf(reader);
  const auto watched = [&] {
    Examples examples = windows();
    watch.Add(examples.features);
    return examples;
  };
  const BatchOptions batching = job.Checked(CrossValidationBatching(job.GetModel(), {}));
  const EpochResult result =
      RunEpoch(job.GetTrainer(), job.OpenCorpus(watched), batching, {.training = false});
  watch.Finish();
  reader.RequireMost(reader.Counts());
  if (result.totals.weight == 0) Fail("no frame has a target and a weight");
  if (!std::isfinite(result.Loss())) Fail("the model's outputs hold NaN or infinity");
  return result;
}

std::string Summary(const EpochResult& result, Objective objective, const UtteranceCounts& counts) {
  return fmt::format("loss {:.6g}{} utterances {} skipped {}\n", result.Loss(),
                     objective == Objective::kXent ? fmt::format(" accuracy {:.2f}%", result.Accuracy()) : "",
                     counts.used, counts.skipped.size());
}

}  // namespace
}  // namespace senone

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"nnet-evaluate", "<model-or-exp-dir> <features> <targets>",
                    "Prints a model's loss and accuracy on a test set, as nnet-train measures them.",
                    "exp/lstm scp:test/feats.scp ark:test/pdf.ark"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    BundleRequest request;
    DataOptions data{.target_format = TargetFormat::kAlignment, .each_key_once = true};
    DeviceOptions device{.yes_needs_gpu = true, .precision = Precision::kFp32};
    std::optional<Objective> objective;
    RegisterTargetFormat(command_line, data);
    command_line.AddChoice("objective-function", &objective, kObjectiveWords,
                           "The loss (default: the run's, else xent)");
    RegisterDataOptions(command_line, request.feature_transform, data);
    device.Register(command_line);
    const auto arguments = command_line.Parse(3, 3);
    data.features = arguments[1];
    data.targets = arguments[2];

    ModelBundle model = LoadWithTrainingOptions(arguments[0], request);
    data.htk = model.HtkOptionsFor(data.features, data.htk);
    if (!objective) objective = MeaningOf(kObjectiveWords, model.training_options["--objective-function"]);
    if (objective && TakesTranscripts(*objective))
      Fail(
          "{} is for transcripts, which have no frame accuracy; score it with senone-recognize and "
          "senone-wer",
          arguments[0]);
    const Compute compute = device.Open();
    const TrainerOptions trainer{compute.precision, objective.value_or(Objective::kXent), {}};
    Job job(*compute.device, std::move(model.transform), std::move(model.network), trainer, data.htk.margins);
    ExampleReader reader(data, job.Shape());
    FeatureWatch watch(model.feature_moments, data.features);
    const EpochResult result = Evaluate(job, reader, watch);
    WriteWhole("-", Summary(result, trainer.objective, reader.Counts()));
  });
}
