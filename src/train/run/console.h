// What a run shows on standard error: its progress, and a table with a row for each epoch.
#pragma once

#include <cstdint>
#include <string>

#include "base/progress_bar.h"
#include "train/run/history.h"

namespace senone {

class Console {
 public:
  Console(Objective objective, std::int64_t frames_in_epoch);

  // How often ShowProgress should be called.
  double SecondsBetweenUpdates() const { return bar_.OnTerminal() ? 0.25 : 60; }

  // On a terminal a bar that is redrawn in place, and else a plain line.
  void ShowProgress(int epoch, const EpochResult& so_far);
  void ShowRow(const EpochRecord& record);
  void ClearBar() { bar_.Clear(); }

  // "0.6342 (79.27%)".
  std::string LossText(const EpochResult& result) const;

 private:
  Objective objective_;
  std::int64_t frames_in_epoch_;
  ProgressBar bar_;
  bool has_heading_ = false;
};

}  // namespace senone
