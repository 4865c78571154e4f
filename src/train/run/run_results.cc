#include "train/run/run_results.h"

#include <utility>

#include "base/log.h"
#include "model/model_edits.h"
#include "nnet/priors.h"
#include "train/run/report.h"

namespace senone {

void RunResults::WriteReports(std::vector<Confusion> confusions, std::vector<Fit> worst_fits) const {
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
                                       .confusions = std::move(confusions),
                                       .worst_fits = std::move(worst_fits)}));
}

void RunResults::WriteModel() const {
  const bool has_learnt = checkpoint.BestRecord().epoch > 0;
  job.GetTrainer().Restore(checkpoint.best);
  job.GetTrainer().Save(model.network);
  model.feature_moments = data.Moments();
  if (job.Shape().objective != Objective::kXent) {
    model.class_counts.clear();
  } else if (model.class_counts.size() != data.ClassCounts().size()) {
    model.class_counts = WithUnseenClassesNeutral(data.ClassCounts());
  } else if (has_learnt) {
    model.class_counts = CountsAfterFurtherTraining(model.class_counts, data.ClassCounts());
  }
  model.training_options = checkpoint.identity;
  std::erase_if(model.training_options, [](const auto& entry) { return !entry.first.starts_with("--"); });
  model.Write(directory.Path());
}

void RunResults::WriteAll() const {
  constexpr std::size_t kConfusionsShown = 15;
  WriteModel();
  std::vector<Confusion> confusions;
  if (job.Shape().objective == Objective::kXent && !data.CvSample().lengths.empty()) {
    try {
      confusions = WithContext("the report has no table of confused classes", [&] {
        return MostConfused(job.GetDevice(), Joined(model.transform, model.network), data.CvSample(),
                            kConfusionsShown);
      });
    } catch (const Error& error) {
      Warn("{}", error.what());
    }
  }
  WriteReports(std::move(confusions));
}

}  // namespace senone
