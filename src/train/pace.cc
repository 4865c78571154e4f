#include "train/pace.h"

#include <algorithm>
#include <array>
#include <utility>

namespace senone {
namespace {

// Returns the frames that it ran.
std::int64_t RunFront(Trainer& trainer, PlanView& plan, std::size_t most, PassProgress& done) {
  const PlanView front = plan.TakeFront(most);
  trainer.Run(front);
  done.own_frames += front.Frames();
  return front.Frames();
}

class FreePace final : public Pace {
 public:
  FreePace(Trainer& trainer, Ranks& ranks, std::size_t at_once)
      : trainer_(trainer), ranks_(ranks), at_once_(at_once) {}

  Outcome Advance(PlanView& plan, PassProgress& done) override {
    const bool is_over = plan.batches.empty();
    if (!is_over) RunFront(trainer_, plan, at_once_, done);
    if (!is_over && ranks_.Count() > 1) return Outcome::kApart;
    done.frames = ranks_.Sum(done.own_frames);
    return is_over ? Outcome::kOver : Outcome::kTogether;
  }

 private:
  Trainer& trainer_;
  Ranks& ranks_;
  std::size_t at_once_;
};

class LockstepPace final : public Pace {
 public:
  LockstepPace(Trainer& trainer, Ranks& ranks, std::size_t at_once)
      : trainer_(trainer), ranks_(ranks), at_once_(std::min(at_once, kMostAtOnce)) {}

  // All run as many batches as that rank has at hand which has the fewest, but any.
  Outcome Advance(PlanView& plan, PassProgress& done) override {
    Offer own{std::min(plan.batches.size(), at_once_), {}};
    for (std::size_t i = 0; i < own.batches; ++i) own.frames[i] = plan.batches[i].num_frames;
    std::vector<Offer> offers = ranks_.Each(own);
    std::erase_if(offers, [](const Offer& offer) { return offer.batches == 0; });
    if (offers.empty()) return Outcome::kOver;
    const std::size_t count = std::ranges::min(offers, {}, &Offer::batches).batches;

    const PlanView front = plan.TakeFront(count);
    std::vector<Plan::Batch> batches(front.batches.begin(), front.batches.end());
    batches.resize(count, {{1, 1}, 0, 0});
    for (std::size_t i = 0; i < count; ++i) {
      batches[i].num_frames = 0;
      for (const Offer& offer : offers) batches[i].num_frames += offer.frames[i];
    }
    const PlanView combined = own.batches > 0 ? PlanView{batches, front.rows, front.utterances}
                                              : PlanView{batches, std::span(padding_).first(count),
                                                         std::span(silent_streams_).first(count)};
    trainer_.Run(combined);
    done.own_frames += front.Frames();
    done.frames += combined.Frames();
    return Outcome::kTogether;
  }

 private:
  static constexpr std::size_t kMostAtOnce = 32;

  struct Offer {
    std::size_t batches;
    std::array<int, kMostAtOnce> frames;
  };

  Trainer& trainer_;
  Ranks& ranks_;
  std::size_t at_once_;
  const std::array<FrameRef, kMostAtOnce> padding_{};
  const std::array<UtteranceRef, kMostAtOnce> silent_streams_{};
};

class BlockPace final : public Pace {
 public:
  BlockPace(Trainer& trainer, Ranks& ranks, std::int64_t own_frames, int blocks)
      : trainer_(trainer), ranks_(ranks), own_frames_(own_frames), blocks_(blocks) {}

  Outcome Advance(PlanView& plan, PassProgress& done) override {
    const bool is_last = done.blocks + 1 == blocks_;
    // The block ends after the batch whose end is nearest to its share. The last one takes all that is left.
    const double end = static_cast<double>(own_frames_) * (done.blocks + 1) / blocks_;
    std::size_t count = 0;
    for (auto frames = static_cast<double>(done.own_frames); count < plan.batches.size(); ++count) {
      const int more = plan.batches[count].num_frames;
      if (!is_last && frames + more / 2.0 > end) break;
      frames += more;
    }
    if (count > 0) {
      frames_in_block_ += RunFront(trainer_, plan, count, done);
      return Outcome::kApart;
    }

    const std::int64_t own = std::exchange(frames_in_block_, 0), all = ranks_.Sum(own);
    done.frames += all;
    ++done.blocks;
    if (all > 0 && !trainer_.MergeBlock(static_cast<float>(own) / static_cast<float>(all)))
      return Outcome::kDiverged;
    if (!is_last) return all > 0 ? Outcome::kTogether : Outcome::kApart;
    trainer_.EndBlocks();
    return Outcome::kOver;
  }

 private:
  Trainer& trainer_;
  Ranks& ranks_;
  std::int64_t own_frames_;
  int blocks_;
  std::int64_t frames_in_block_ = 0;
};

}  // namespace

std::unique_ptr<Pace> Pace::Free(Trainer& trainer, Ranks& ranks, std::size_t batches_at_once) {
  return std::make_unique<FreePace>(trainer, ranks, batches_at_once);
}

std::unique_ptr<Pace> Pace::InLockstep(Trainer& trainer, Ranks& ranks, std::size_t batches_at_once) {
  return std::make_unique<LockstepPace>(trainer, ranks, batches_at_once);
}

std::unique_ptr<Pace> Pace::InBlocks(Trainer& trainer, Ranks& ranks, std::int64_t own_frames, int blocks) {
  return std::make_unique<BlockPace>(trainer, ranks, own_frames, blocks);
}

}  // namespace senone
