#include "train/single_epoch.h"

#include <fmt/format.h>

#include <cmath>

#include "base/log.h"
#include "io/output.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "train/epoch.h"

namespace senone {

namespace {

// Logs the loss over each stretch of so many frames, and keeps it.
EpochWatcher ReportEvery(int report_frames, std::vector<double>& losses) {
  return [report_frames, &losses, before = EpochResult{}](
             std::int64_t frames, const std::function<EpochResult()>& so_far) mutable {
    constexpr double kFramesPerHour = 360000;
    if (report_frames == 0 || frames - before.frames < report_frames) return true;
    const EpochResult now = so_far();
    const auto sum = [](const EpochResult& result) {
      return result.totals.loss - result.totals.target_entropy;
    };
    losses.push_back((sum(now) - sum(before)) / (now.totals.weight - before.totals.weight));
    Log("ProgressLoss[last {:.3g}h of {:.3g}h]: {:g}",
        static_cast<double>(frames - before.frames) / kFramesPerHour,
        static_cast<double>(frames) / kFramesPerHour, losses.back());
    before = now;
    return true;
  };
}

// What Kaldi's train_scheduler.sh reads.
std::string KaldiLossReport(const EpochResult& result, const std::vector<double>& losses, Objective objective,
                            int num_outputs) {
  const LossTotals& totals = result.totals;
  const std::string progress = fmt::format("progress: [{:g}]", fmt::join(losses, " "));
  if (objective == Objective::kMse) {
    return fmt::format("AvgLoss: {:g} (Mse), [RMS {:g}, frames {:g}]\n{}", result.Loss(),
                       std::sqrt(2 * result.Loss() / num_outputs), totals.weight, progress);
  }
  return fmt::format(
      "AvgLoss: {:g} (Xent), [AvgXent: {:g}, AvgTargetEnt: {:g}]\n{}\nFRAME_ACCURACY >> {:g}% <<",
      result.Loss(), totals.loss / totals.weight, totals.target_entropy / totals.weight, progress,
      result.Accuracy());
}

}  // namespace

void RunSingleEpoch(Job& job, const SingleEpochOptions& options) {
  const bool training = options.pass.training;
  BatchOptions batching = job.Checked(options.batching);
  batching.shuffle = batching.shuffle && training;
  if (training) Output::CheckWritable(options.model_out);

  Log("{} STARTED", training ? "TRAINING" : "CROSS-VALIDATION");
  ExampleReader reader(options.data, job.Shape());
  std::vector<double> losses;
  const EpochResult result = RunEpoch(job.GetTrainer(), job.OpenCorpus(WindowsOf(reader)), batching,
                                      options.pass, ReportEvery(options.report_frames, losses));

  if (!training && !std::isfinite(result.Loss())) Fail("the model's outputs hold NaN or infinity");
  if (training) {
    if (!std::isfinite(result.Loss()) || !job.FetchModel()) {
      Fail("training diverged to NaN or infinity, so no model was written; lower --learn-rate from {}",
           options.pass.learn_rate);
    }
    WriteModel(job.GetModel(), Components(), {.binary = options.binary}, options.model_out);
  }
  const UtteranceCounts& counts = reader.Counts();
  Log("Done {} files, {} with no tgt_mats, {} with other errors. [{}, {}, {:.3g} min, processing {:.0f} "
      "frames per sec]",
      counts.used, counts.without_targets, counts.with_other_errors,
      training ? "TRAINING" : "CROSS-VALIDATION", batching.shuffle ? "RANDOMIZED" : "NOT-RANDOMIZED",
      result.seconds / 60, result.FramesPerSecond());
  Log("{}", KaldiLossReport(result, losses, job.Shape().objective, job.Shape().num_outputs));
}

}  // namespace senone
