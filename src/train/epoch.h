// One pass over the data.
#pragma once

#include <cstdint>
#include <functional>

#include "data/batcher.h"
#include "train/trainer.h"

namespace senone {

// Over all ranks.
struct EpochResult : PassProgress {
  PassTotals totals;
  double seconds = 0;
  double waiting_seconds = 0;  // Of those, for the next utterances.

  // Per frame. Cross-entropy is less the targets' entropy, so 0 is always the best.
  double Loss() const { return (totals.loss - totals.target_entropy) / totals.weight; }
  double Accuracy() const { return 100 * totals.correct / totals.weight; }
  double PhoneErrorRate() const { return 100 * totals.phone_errors / totals.phones; }
  double FramesPerSecond() const { return static_cast<double>(frames) / seconds; }
};

// Is called between batches with the frames done, and returns whether to go on. Asking for the result so far
// waits for the device. All ranks are called at once, and must do the same.
using EpochWatcher = std::function<bool(std::int64_t frames, const std::function<EpochResult()>& so_far)>;

// This rank's part in a pass.
struct EpochShare {
  Sharing sharing = {};
  std::int64_t frames = 0;  // These two are for Sync::kBmuf.
  int blocks = 1;
};

// A pass that was broken off goes on from its result so far: its batches are formed again, but not run.
EpochResult RunEpoch(Trainer& trainer, const UtteranceSource& source, const BatchOptions& batching,
                     const PassSettings& settings, const EpochWatcher& watch = {},
                     const EpochResult& earlier = {}, const EpochShare& share = {});

}  // namespace senone
