#include "train/epoch.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>

#include "base/log.h"

namespace senone {

EpochResult RunEpoch(Trainer& trainer, const UtteranceSource& source, const BatchOptions& batching,
                     const PassSettings& settings, int report_frames) {
  constexpr double kFramesPerHour = 360000;
  const auto start = std::chrono::steady_clock::now();
  EpochResult result;
  std::int64_t reported = 0;
  const auto report = [&] {
    const EpochResult stretch{trainer.TakeTotals(), result.frames - reported, 0, {}};
    result.totals += stretch.totals;
    result.progress.push_back(stretch.Loss());
    reported = result.frames;
    Log("ProgressLoss[last {:.3g}h of {:.3g}h]: {:g}", static_cast<double>(stretch.frames) / kFramesPerHour,
        static_cast<double>(result.frames) / kFramesPerHour, stretch.Loss());
  };

  trainer.BeginPass(settings);
  const auto batcher = Batcher::Create(
      batching, SeededRandom(settings.seed, RandomUse::kBatches, settings.epoch), [&](const Plan& plan) {
        if (report_frames > 0 && result.frames - reported >= report_frames) report();
        trainer.Run(plan);
        for (const Plan::Batch& batch : plan.batches) result.frames += batch.num_frames;
      });
  for (auto utterances = source(); !utterances.empty(); utterances = source()) {
    for (const Utterance& utterance : utterances) batcher->Add(utterance);
  }
  batcher->Finish();
  result.totals += trainer.TakeTotals();
  if (result.totals.weight == 0) Fail("no frame counts: each has the weight 0 or no target");
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

std::string KaldiLossReport(const EpochResult& result, Objective objective, int num_outputs) {
  const LossTotals& totals = result.totals;
  const std::string progress = fmt::format("progress: [{:g}]", fmt::join(result.progress, " "));
  if (objective == Objective::kMse) {
    return fmt::format("AvgLoss: {:g} (Mse), [RMS {:g}, frames {:g}]\n{}", result.Loss(),
                       std::sqrt(2 * result.Loss() / num_outputs), totals.weight, progress);
  }
  return fmt::format(
      "AvgLoss: {:g} (Xent), [AvgXent: {:g}, AvgTargetEnt: {:g}]\n{}\nFRAME_ACCURACY >> {:g}% <<",
      result.Loss(), totals.loss / totals.weight, totals.target_entropy / totals.weight, progress,
      result.Accuracy());
}

}  // namespace senone
