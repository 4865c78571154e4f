#include "train/epoch.h"

#include <cmath>
#include <cstdint>
#include <memory>

#include "base/log.h"
#include "base/stopwatch.h"
#include "train/pace.h"

namespace senone {
namespace {

std::unique_ptr<Pace> PaceFor(Trainer& trainer, const BatchOptions& batching, bool training,
                              const EpochShare& share) {
  Ranks& ranks = *share.sharing.ranks;
  const Sync sync = training ? share.sharing.sync : Sync::kNone;
  if (sync == Sync::kBmuf) return Pace::InBlocks(trainer, ranks, share.frames, share.blocks);
  // A plan is a moment's work for a GPU, which is what asks for few shapes, but may be a minute's for a CPU.
  const std::size_t at_once = batching.few_shapes ? SIZE_MAX : 1;
  return sync == Sync::kAllreduce ? Pace::InLockstep(trainer, ranks, at_once)
                                  : Pace::Free(trainer, ranks, at_once);
}

}  // namespace

EpochResult RunEpoch(Trainer& trainer, const UtteranceSource& source, const BatchOptions& batching,
                     const PassSettings& settings, const EpochWatcher& watch, const EpochResult& earlier,
                     const EpochShare& share) {
  const Stopwatch stopwatch;
  EpochResult result = earlier;
  const double earlier_seconds = earlier.seconds;
  const std::function<EpochResult()> so_far = [&] {
    result.totals += share.sharing.ranks->Sum(trainer.TakeTotals());
    result.seconds = earlier_seconds + stopwatch.Seconds();
    return result;
  };
  const std::unique_ptr<Pace> pace = PaceFor(trainer, batching, settings.training, share);
  bool goes_on = true;
  const auto advance = [&](PlanView& plan) {
    const Pace::Outcome outcome = pace->Advance(plan, result);
    if (outcome == Pace::Outcome::kDiverged) result.totals.loss = NAN;
    goes_on = outcome == Pace::Outcome::kApart ||
              (outcome == Pace::Outcome::kTogether && (!watch || watch(result.frames, so_far)));
  };
  std::int64_t frames_to_pass = earlier.own_frames;
  const auto run = [&](const Plan& plan) {
    PlanView rest{plan.batches, plan.rows, plan.utterances};
    while (frames_to_pass > 0 && !rest.batches.empty()) frames_to_pass -= rest.TakeFront(1).Frames();
    while (goes_on && !rest.batches.empty()) advance(rest);
  };

  trainer.BeginPass(settings, earlier);
  // With no updates between the frames, whole utterances give the same scores faster.
  const BatchOptions scoring{
      .batching = Batching::kUtterances, .num_streams = 32, .few_shapes = batching.few_shapes};
  const auto batcher =
      Batcher::Create(batching.batching == Batching::kOnline && !settings.training ? scoring : batching,
                      SeededRandom(settings.seed, RandomUse::kBatches, settings.epoch), run);
  for (bool more = true; more && goes_on;) {
    const Stopwatch waiting;
    const std::vector<Utterance> utterances = source();
    result.waiting_seconds += waiting.Seconds();
    for (const Utterance& utterance : utterances) batcher->Add(utterance);
    more = !utterances.empty();
  }
  batcher->Finish();
  for (PlanView none; goes_on;) advance(none);
  if (settings.training) trainer.AverageStatistics();
  if (so_far().totals.weight == 0) Fail("no frame counts: each has the weight 0 or no target");
  return result;
}

}  // namespace senone
