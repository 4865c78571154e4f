// What a run shows on standard error: its progress, and a table with a row for each epoch.
#pragma once

#include <cstdint>
#include <string>

#include "train/run/history.h"

namespace senone {

class Console {
 public:
  Console(Objective objective, std::int64_t frames_in_epoch);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { ClearBar(); }

  // How often ShowProgress should be called.
  double SecondsBetweenUpdates() const { return on_terminal_ ? 0.25 : 60; }

  // On a terminal a bar that is redrawn in place, and else a plain line.
  void ShowProgress(int epoch, const EpochResult& so_far);
  void ShowRow(const EpochRecord& record);
  void ClearBar();

  // "0.6342 (79.27%)".
  std::string LossText(const EpochResult& result) const;

 private:
  Objective objective_;
  std::int64_t frames_in_epoch_;
  bool on_terminal_;
  bool has_bar_ = false, has_heading_ = false;
};

}  // namespace senone
