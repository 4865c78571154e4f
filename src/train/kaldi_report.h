// The lines about the loss that Kaldi's scripts read from a trainer's log.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "train/epoch.h"

namespace senone {

// An EpochWatcher that logs the loss over each stretch of so many frames, and keeps it.
class ProgressLosses {
 public:
  explicit ProgressLosses(int report_frames) : report_frames_(report_frames) {}

  bool operator()(std::int64_t frames, const std::function<EpochResult()>& so_far);

  std::string Line() const;

 private:
  int report_frames_;
  EpochResult before_;
  std::vector<double> losses_;
};

[[noreturn]] void FailDiverged(float learn_rate);

std::string KaldiLossReport(const LossTotals& totals, const Task& task, const ProgressLosses& progress);

// The overall loss is the weighted sum of each task's own average.
std::string KaldiMultitaskReport(std::span<const LossTotals> totals, std::span<const Task> tasks,
                                 const ProgressLosses& progress);

}  // namespace senone
