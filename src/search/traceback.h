#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "search/hypothesis.h"

namespace senone {

// A path's past.
struct Trail {
  static constexpr float kNoRival = std::numeric_limits<float>::infinity();

  int record = 0;  // Its latest in the Traceback.
  // Of the paths with other words that have lost to this one since its last word ended, the best: that
  // path's latest record, and by how much it lost.
  int rival = 0;
  float margin = kNoRival;
};

// The back-pointers of a search: a tree with a record for each word, pause or HMM state that a path has left.
// What all paths agree on is settled and leaves the tree, so its size does not grow with the input.
//
// A word's confidence is 1 / (1 + sum of exp(-margin)), over the rivals of the best path that do not have
// that word at that time.
class Traceback {
 public:
  // Each gives the trail of a path that leaves something before the frame `end`.
  Trail AfterState(Trail trail, int state, int end);
  Trail AfterPause(Trail trail, int end);
  Trail AfterWord(Trail trail, int word, int end_of_sound, int end);

  // Notes that two paths have met, and that the loser's score was lower by `margin`.
  void Merge(Trail& winner, const Trail& loser, float margin) const {
    if (margin >= winner.margin) return;
    if (records_[winner.record].words_hash != records_[loser.record].words_hash) {
      winner = {winner.record, loser.record, margin};
    } else if (margin + loser.margin < winner.margin) {
      winner = {winner.record, loser.rival, margin + loser.margin};
    }
  }

  int Size() const { return static_cast<int>(records_.size()); }

  // Given the trails of all live paths, the best first: settles what they share, drops the records that they
  // do not need, and renumbers the rest.
  void Collect(std::span<Trail* const> trails);

  // What has settled since the last call.
  Hypothesis TakeSettled() { return std::exchange(settled_, {}); }

  // The part of a path that has not settled.
  Hypothesis Unsettled(const Trail& trail) const;

  // Settles all of one path. Other trails become invalid.
  void SettleAll(const Trail& trail) { Append(trail, trail.record, settled_); }

 private:
  enum class Kind : std::uint8_t { kState, kPause, kWord };

  struct Record {
    Trail before;
    Kind kind = Kind::kPause;
    int label = 0;                         // The state or the word.
    int word_begin = 0, end_of_sound = 0;  // A state has the first of these too, for the word that it is in.
    int end = 0;
    std::uint32_t words_hash = 0;  // Of all words of the path so far.
  };

  Trail Add(Trail trail, Kind kind, int label, int end_of_sound, int end);
  int CommonAncestor(std::span<Trail* const> trails) const;
  void Append(const Trail& best, int last, Hypothesis& hypothesis) const;
  std::vector<int> DisputedWords(const Trail& trail) const;

  // In the order of time. The first is the last that has settled.
  std::vector<Record> records_ = {Record{}};
  Hypothesis settled_;
};

}  // namespace senone
