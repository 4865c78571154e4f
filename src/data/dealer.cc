#include "data/dealer.h"

#include <algorithm>
#include <numeric>

#include "base/log.h"

namespace senone {

std::array<int, 2> Dealer::Candidates(const std::string& key) const {
  Digest digest;
  digest.Add(key);
  const std::uint64_t count = ranks_.Count(), first = digest.Value() % count;
  const std::uint64_t second =
      (first + 1 + digest.Value() / count % std::max<std::uint64_t>(count - 1, 1)) % count;
  return {static_cast<int>(std::min(first, second)), static_cast<int>(std::max(first, second))};
}

bool Dealer::MayTake(const std::string& key) const {
  return std::ranges::count(Candidates(key), ranks_.Rank()) > 0;
}

bool Dealer::Takes(const std::string& key) {
  keys_.Add(key);
  if (entries_ == next_comparison_) Compare(/*at_end=*/false);
  ++entries_;
  const int taker = std::ranges::min(Candidates(key), {}, [&](int rank) { return expected_frames_[rank]; });
  expected_frames_[taker] += usual_length_;
  return taker == ranks_.Rank();
}

std::int64_t Dealer::Count(int frames) {
  own_frames_ += frames;
  return entries_ - 1;
}

// The gaps grow with what has been dealt, which keeps both their number and the error of the last one small.
void Dealer::Compare(bool at_end) {
  constexpr std::int64_t kGrowth = 64, kMostForEachRank = 256;
  struct Hand {
    Digest keys;
    std::int64_t frames;
    bool at_end;
  };
  expected_frames_.clear();
  for (const Hand& hand : ranks_.Each(Hand{keys_, own_frames_, at_end})) {
    if (hand.keys != keys_ || hand.at_end != at_end) {
      Fail(
          "{} does not give ranks {} and {} the same keys in the same order; a command that shuffles needs a "
          "fixed seed",
          table_name_, ranks_.Rank(), expected_frames_.size());
    }
    expected_frames_.push_back(hand.frames);
  }
  usual_length_ =
      std::reduce(expected_frames_.begin(), expected_frames_.end()) / std::max<std::int64_t>(entries_, 1) + 1;
  next_comparison_ =
      entries_ + std::clamp<std::int64_t>(entries_ / kGrowth, 1, kMostForEachRank * ranks_.Count());
}

}  // namespace senone
