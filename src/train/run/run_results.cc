#include "train/run/run_results.h"

#include <utility>

#include "base/log.h"
#include "io/value_writer.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "train/run/report.h"

namespace senone {

void RunResults::WriteReports(std::vector<Confusion> confusions) const {
  const Objective objective = job.Shape().objective;
  const EpochRecord& best = checkpoint.BestRecord();
  const auto amount = [&](const TrainingData::Set& set) {
    return fmt::format("{} utterances, {} frames", set.utterances, set.frames);
  };
  std::string device = fmt::format("{}, {}", job.GetDevice().Name(), checkpoint.identity.at("--precision"));
  if (job.Options().sharing.sync != Sync::kNone) device += ", " + checkpoint.identity.at("--sync");
  directory.Write(kMetrics, MetricsLines(checkpoint.history, objective));
  directory.Write(kReport, ReportHtml({.title = "Training in " + directory.Path().string(),
                                       .facts = {{"Best", fmt::format("epoch {}, cv loss {}", best.epoch,
                                                                      console.LossText(best.cv))},
                                                 {"Train", amount(data.TrainSet())},
                                                 {"cv", amount(data.CvSet())},
                                                 {"Device", device},
                                                 {"Run as", command}},
                                       .objective = objective,
                                       .history = checkpoint.history,
                                       .skipped = data.Skipped(),
                                       .confusions = std::move(confusions)}));
}

void RunResults::WriteAll() const {
  constexpr std::size_t kConfusionsShown = 15;
  job.GetTrainer().Restore(checkpoint.best);
  job.GetTrainer().Save(job.GetModel());
  const Model& model = job.GetModel();
  const bool classifies = job.Shape().objective == Objective::kXent;
  const Examples& sample = data.CvSample();
  WriteReports(classifies && !sample.lengths.empty() ? MostConfused(job, sample, kConfusionsShown)
                                                     : std::vector<Confusion>());
  const auto write_text = [&](std::string_view name, const std::function<void(ValueWriter)>& write) {
    Output output(directory.File(name));
    write(ValueWriter(output, /*binary=*/false));
    output.Commit();
  };
  if (classifies) write_text(kClassCounts, [&](ValueWriter writer) { writer.Vector(data.ClassCounts()); });
  write_text(kFeatureMoments, [&](ValueWriter writer) { writer.Matrix(ViewOf(data.Moments())); });
  if (htk_config.empty()) {
    std::filesystem::remove(directory.File(kHtkConfig));  // An earlier run's.
  } else {
    directory.Write(kHtkConfig, htk_config);
  }
  // Kaldi's decode.sh needs a transform, so where there is none it gets one that changes nothing.
  const int dim = job.Shape().feature_dim;
  const Model identity{{Layer{&Components().Find("Splice"), dim, dim, {}, {0}, {}}}, model.format};
  WriteModel(job.Transform().layers.empty() ? identity : job.Transform(), Components(), {.binary = false},
             directory.File(kFinalTransform));
  WriteModel(model, Components(), {}, directory.File(kFinalModel));
}

}  // namespace senone
