#include "train/kaldi_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "base/log.h"

namespace senone {
namespace {

// `between` stands before the line with the accuracy.
std::string TaskReport(const LossTotals& totals, const Task& task, const std::string& between) {
  const EpochResult result{{}, totals};
  if (task.objective == Objective::kMse) {
    return fmt::format("AvgLoss: {:g} (Mse), [RMS {:g}, frames {:g}]{}", result.Loss(),
                       std::sqrt(2 * result.Loss() / task.dim), totals.weight, between);
  }
  return fmt::format(
      "AvgLoss: {:g} (Xent), [AvgXent: {:g}, AvgTargetEnt: {:g}]{}\nFRAME_ACCURACY >> {:g}% <<",
      result.Loss(), totals.loss / totals.weight, totals.target_entropy / totals.weight, between,
      result.Accuracy());
}

}  // namespace

bool ProgressLosses::operator()(std::int64_t frames, const std::function<EpochResult()>& so_far) {
  constexpr double kFramesPerHour = 360000;
  if (report_frames_ == 0 || frames - before_.frames < report_frames_) return true;
  const EpochResult now = so_far();
  const auto sum = [](const EpochResult& result) {
    return result.totals.loss - result.totals.target_entropy;
  };
  losses_.push_back((sum(now) - sum(before_)) / (now.totals.weight - before_.totals.weight));
  Log("ProgressLoss[last {:.3g}h of {:.3g}h]: {:g}",
      static_cast<double>(frames - before_.frames) / kFramesPerHour,
      static_cast<double>(frames) / kFramesPerHour, losses_.back());
  before_ = now;
  return true;
}

std::string ProgressLosses::Line() const { return fmt::format("progress: [{:g}]", fmt::join(losses_, " ")); }

void FailDiverged(float learn_rate) {
  Fail("training diverged to NaN or infinity, so no model was written; lower --learn-rate from {}",
       learn_rate);
}

std::string KaldiLossReport(const LossTotals& totals, const Task& task, const ProgressLosses& progress) {
  return TaskReport(totals, task, fmt::format("\n{}", progress.Line()));
}

std::string KaldiMultitaskReport(std::span<const LossTotals> totals, std::span<const Task> tasks,
                                 const ProgressLosses& progress) {
  std::string text = fmt::format("MultiTaskLoss, with {} tasks.\n{}\n", tasks.size(), progress.Line());
  std::vector<double> weights, losses;
  double overall = 0;
  for (std::size_t k = 0; k < tasks.size(); ++k) {
    const bool has_frames = totals[k].weight > 0;
    weights.push_back(tasks[k].weight);
    losses.push_back(has_frames ? EpochResult{{}, totals[k]}.Loss() : 0);
    overall += weights.back() * losses.back();
    text +=
        fmt::format("Loss {}, {}\n", k + 1,
                    has_frames ? TaskReport(totals[k], tasks[k], "") : "no frame has a target in this task");
  }
  return text + fmt::format("Loss (OVERALL), AvgLoss: {:g} (MultiTaskLoss), weights {:g} , values {:g}",
                            overall, fmt::join(weights, " "), fmt::join(losses, " "));
}

}  // namespace senone
