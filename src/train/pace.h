// How a rank goes through its batches, and when it meets the other ranks.
#pragma once

#include <cstdint>
#include <memory>

#include "train/trainer.h"

namespace senone {

class Pace {
 public:
  enum class Outcome : std::uint8_t {
    kApart,     // The other ranks may be anywhere.
    kTogether,  // All ranks have this outcome now, and their parameters are alike.
    kOver,
    kDiverged
  };

  // No rank waits for another. With several, that is only for scoring.
  static std::unique_ptr<Pace> Free(Trainer& trainer, Ranks& ranks, std::size_t batches_at_once);

  // For Sync::kAllreduce. A rank that has no batches left goes on with empty ones.
  static std::unique_ptr<Pace> InLockstep(Trainer& trainer, Ranks& ranks, std::size_t batches_at_once);

  // For Sync::kBmuf. Each rank cuts its own frames into that many blocks, so none runs out before the others.
  static std::unique_ptr<Pace> InBlocks(Trainer& trainer, Ranks& ranks, std::int64_t own_frames, int blocks);

  virtual ~Pace() = default;

  // Takes some batches, or none, from the front of the plan and runs them. After its last batch, a rank gives
  // empty plans until the pass is over. It counts the frames in `done`, of which those of all ranks are right
  // unless the outcome is kApart.
  virtual Outcome Advance(PlanView& plan, PassProgress& done) = 0;
};

}  // namespace senone
