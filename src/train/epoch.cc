#include "train/epoch.h"

#include <chrono>

#include "base/log.h"

namespace senone {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Removes up to `most` batches from the front of a plan, and returns them.
PlanView TakeFront(PlanView& plan, std::size_t most) {
  const auto batches = plan.batches.first(std::min(most, plan.batches.size()));
  std::size_t rows = 0;
  for (const Plan::Batch& batch : batches) rows += batch.shape.Rows();
  const PlanView front{batches, plan.rows.first(rows)};
  plan = {plan.batches.subspan(batches.size()), plan.rows.subspan(rows)};
  return front;
}

}  // namespace

EpochResult RunEpoch(Trainer& trainer, const UtteranceSource& source, const BatchOptions& batching,
                     const PassSettings& settings, const EpochWatcher& watch, const EpochResult& earlier) {
  const Clock::time_point start = Clock::now();
  EpochResult result = earlier;
  const double earlier_seconds = earlier.seconds;
  const std::function<EpochResult()> so_far = [&] {
    result.totals += trainer.TakeTotals();
    result.seconds = earlier_seconds + SecondsSince(start);
    return result;
  };
  std::int64_t frames_to_pass = earlier.frames;
  bool goes_on = true;
  const auto run = [&](const Plan& plan) {
    PlanView rest{plan.batches, plan.rows};
    while (frames_to_pass > 0 && !rest.batches.empty())
      frames_to_pass -= TakeFront(rest, 1).batches[0].num_frames;
    while (goes_on && !rest.batches.empty()) {
      // A plan is a moment's work for a GPU, but may be a minute's for a CPU.
      const PlanView piece = TakeFront(rest, batching.few_shapes ? rest.batches.size() : 1);
      trainer.Run(piece);
      for (const Plan::Batch& batch : piece.batches) result.frames += batch.num_frames;
      goes_on = !watch || watch(result.frames, so_far);
    }
  };

  trainer.BeginPass(settings, earlier.frames);
  // With no updates between the frames, whole utterances give the same scores faster.
  const BatchOptions scoring{
      .batching = Batching::kUtterances, .num_streams = 32, .few_shapes = batching.few_shapes};
  const auto batcher =
      Batcher::Create(batching.batching == Batching::kOnline && !settings.training ? scoring : batching,
                      SeededRandom(settings.seed, RandomUse::kBatches, settings.epoch), run);
  for (bool more = true; more && goes_on;) {
    const Clock::time_point asked = Clock::now();
    const std::vector<Utterance> utterances = source();
    result.waiting_seconds += SecondsSince(asked);
    for (const Utterance& utterance : utterances) batcher->Add(utterance);
    more = !utterances.empty();
  }
  batcher->Finish();
  if (so_far().totals.weight == 0) Fail("no frame counts: each has the weight 0 or no target");
  return result;
}

}  // namespace senone
