#include "train/rbm/pretraining.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/stopwatch.h"
#include "io/output.h"
#include "io/read_again.h"
#include "io/table_reader.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "train/job.h"
#include "train/kaldi_report.h"
#include "train/rbm/rbm_trainer.h"

namespace senone {
namespace {

// Takes batches through the trainer, and follows the schedule.
class ScheduledRbm {
 public:
  ScheduledRbm(RbmTrainer& trainer, const PretrainingOptions& options)
      : trainer_(trainer),
        schedule_(options.schedule),
        progress_(options.report_frames),
        key_(static_cast<std::uint32_t>(SeededRandom(options.seed, RandomUse::kDropout)())) {
    SetRates(schedule_.first_momentum, schedule_.first_momentum);
  }

  void Run(const Plan& plan) {
    std::span<const FrameRef> rows = plan.rows;
    for (const Plan::Batch& batch : plan.batches) {
      trainer_.Step(rows.first(batch.num_frames), Hash(key_, static_cast<std::uint32_t>(result_.frames)));
      rows = rows.subspan(batch.num_frames);
      result_.frames += batch.num_frames;
      if (const std::int64_t step = result_.frames / schedule_.frames_per_step; step > step_) BeginStep(step);
      progress_(result_.frames, [&] { return SoFar(); });
    }
  }

  const EpochResult& SoFar() {
    result_.totals += {trainer_.TakeTotals()};
    return result_;
  }

  const ProgressLosses& Progress() const { return progress_; }

  void WarnOfExplosions() {
    if (const float lowered = trainer_.LearnRate(); lowered < rate_) {
      Warn(
          "the reconstruction spread over twice as far as the data, so the parameters were scaled down and "
          "the rate fell from {:g} to {:g}; lower --learn-rate",
          rate_, lowered);
    }
  }

 private:
  void BeginStep(std::int64_t step) {
    WarnOfExplosions();
    step_ = step;
    const float share = std::min(static_cast<float>(step) / static_cast<float>(schedule_.steps), 1.0F);
    const float scheduled = std::lerp(schedule_.first_momentum, schedule_.last_momentum, share);
    SetRates(scheduled, schedule_.full_momentum_at_once ? schedule_.last_momentum : scheduled);
  }

  void SetRates(float scheduled, float momentum) {
    rate_ = schedule_.learn_rate * (1 - scheduled);
    trainer_.SetRates(rate_, momentum);
    LogDetail("After {} frames the momentum is {:g} and the rate {:g}", result_.frames, momentum, rate_);
  }

  RbmTrainer& trainer_;
  RbmSchedule schedule_;
  ProgressLosses progress_;
  std::uint32_t key_;
  EpochResult result_;
  std::int64_t step_ = -1;
  float rate_ = 0;
};

}  // namespace

void Pretrain(Device& device, Precision precision, const Model& transform, Model rbm,
              const PretrainingOptions& options) {
  Output::CheckWritable(options.model_out);
  const Stopwatch stopwatch;
  const std::span<const Layer> input_stage = InputStageOf(transform.layers);
  const auto preprocessing = std::span(transform.layers).first(transform.layers.size() - input_stage.size());
  const auto trainer = RbmTrainer::Create(device, input_stage, rbm.layers[0],
                                          {precision, options.l2_penalty, options.batching.minibatch_size});
  ScheduledRbm scheduled(*trainer, options);
  int used = 0, skipped = 0;
  if (options.passes > 1)
    RequireReadableAgain(TableSpecifier::ForReading(options.features).name, "--num-iters is above 1");
  Log("RBM TRAINING STARTED");
  for (int pass = 0; pass < options.passes; ++pass) {
    Log("Iteration {}/{}", pass + 1, options.passes);
    ExampleReader reader(std::make_unique<TableReader>(options.features), TargetTable::Blank(),
                         {.longest_utterance = options.longest_utterance},
                         {(transform.layers.empty() ? rbm : transform).InputDim(), 0, Objective::kMse});
    const UtteranceSource source = StreamToDevice(device, WindowsOf(reader), preprocessing);
    const auto batcher =
        Batcher::Create(options.batching, SeededRandom(options.seed, RandomUse::kBatches, pass),
                        [&](const Plan& plan) { scheduled.Run(plan); });
    for (auto utterances = source(); !utterances.empty(); utterances = source()) {
      for (const Utterance& utterance : utterances) batcher->Add(utterance);
    }
    batcher->Finish();
    used += reader.Counts().used;
    skipped += reader.Counts().with_other_errors;
  }
  scheduled.WarnOfExplosions();
  const EpochResult result = scheduled.SoFar();
  trainer->Save(rbm.layers[0]);
  if (!std::isfinite(result.Loss()) || !IsFinite(rbm)) FailDiverged(options.schedule.learn_rate);
  WriteModel(rbm, Components(), {.binary = options.binary}, options.model_out);
  const double seconds = stopwatch.Seconds();
  Log("Done {} iterations, {} files, skipped {} files. [{:.3g} min, processing {:.0f} frames per sec]",
      options.passes, used, skipped, seconds / 60, static_cast<double>(result.frames) / seconds);
  Log("{}", KaldiLossReport(result.totals, {Objective::kMse, rbm.InputDim()}, scheduled.Progress()));
}

}  // namespace senone
