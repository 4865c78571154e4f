#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/digest.h"
#include "io/utterance_id.h"
#include "ranks/ranks.h"

namespace senone {

// Deals a table's entries out to the ranks, which all go through it, so that each gets about as many frames.
// Only the rank that reads an utterance learns its length. So entries are dealt in rounds, each to whoever is
// expected to have the fewest frames, and between rounds the ranks say how many they really have.
class Dealer {
 public:
  Dealer(Ranks& ranks, std::string table_name) : ranks_(ranks), table_name_(std::move(table_name)) {}

  // Whether the next entry is this rank's.
  bool Takes(const UtteranceId& utterance);

  // Of the entry that it took last, unless that is skipped. Returns the entry's place in the table.
  std::int64_t Count(int frames);

  // At the table's end. Fails, as Takes may, if the ranks have not seen the same keys.
  void Finish() { Compare(/*at_end=*/true); }

 private:
  std::vector<std::int64_t> Compare(bool at_end);
  void DealRound();

  Ranks& ranks_;
  std::string table_name_;
  Digest keys_;
  std::int64_t entries_ = 0, own_frames_ = 0;
  std::vector<int> takers_;  // Of the rest of this round, backwards.
};

}  // namespace senone
