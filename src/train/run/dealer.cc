#include "train/run/dealer.h"

#include <algorithm>
#include <numeric>

#include "base/log.h"

namespace senone {

bool Dealer::Takes(const UtteranceId& utterance) {
  keys_.Add(utterance.Name());
  if (takers_.empty()) DealRound();
  ++entries_;
  const int taker = takers_.back();
  takers_.pop_back();
  return taker == ranks_.Rank();
}

std::int64_t Dealer::Count(int frames) {
  own_frames_ += frames;
  return entries_ - 1;
}

// Returns the frames of each rank.
std::vector<std::int64_t> Dealer::Compare(bool at_end) {
  struct Hand {
    Digest keys;
    std::int64_t frames;
    bool at_end;
  };
  std::vector<std::int64_t> frames;
  for (const Hand& hand : ranks_.Each(Hand{keys_, own_frames_, at_end})) {
    if (hand.keys != keys_ || hand.at_end != at_end) {
      Fail(
          "{} does not give ranks {} and {} the same keys in the same order; a command that shuffles needs a "
          "fixed seed",
          table_name_, ranks_.Rank(), frames.size());
    }
    frames.push_back(hand.frames);
  }
  return frames;
}

// Rounds grow with what has been dealt, which keeps both their number and the error of the last one small.
void Dealer::DealRound() {
  constexpr std::int64_t kGrowth = 64, kMostForEachRank = 256;
  std::vector<std::int64_t> frames = Compare(/*at_end=*/false);
  const std::int64_t usual_length =
      std::reduce(frames.begin(), frames.end()) / std::max<std::int64_t>(entries_, 1) + 1;
  takers_.resize(std::clamp<std::int64_t>(entries_ / kGrowth, 1, kMostForEachRank * ranks_.Count()));
  for (int& taker : takers_) {
    taker = static_cast<int>(std::ranges::min_element(frames) - frames.begin());
    frames[taker] += usual_length;
  }
  std::ranges::reverse(takers_);
}

}  // namespace senone
