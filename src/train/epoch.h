// One pass over the data, and Kaldi's lines about it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "train/batcher.h"
#include "train/trainer.h"

namespace senone {

struct EpochResult {
  LossTotals totals;
  std::int64_t frames = 0;
  double seconds = 0;
  std::vector<double> progress;  // The loss over each stretch of `report_frames`.

  // Per frame. Cross-entropy is less the targets' entropy, so 0 is always the best.
  double Loss() const { return (totals.loss - totals.target_entropy) / totals.weight; }
  double Accuracy() const { return 100 * totals.correct / totals.weight; }
  double FramesPerSecond() const { return static_cast<double>(frames) / seconds; }
};

// Gives some more utterances on each call, and none at the end.
using UtteranceSource = std::function<std::vector<Utterance>()>;

// With `report_frames` above 0, logs the loss each time that about so many frames have gone by.
EpochResult RunEpoch(Trainer& trainer, const UtteranceSource& source, const BatchOptions& batching,
                     const PassSettings& settings, int report_frames = 0);

// The `AvgLoss:` report that Kaldi's train_scheduler.sh reads.
std::string KaldiLossReport(const EpochResult& result, Objective objective, int num_outputs);

}  // namespace senone
