#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/digest.h"
#include "ranks/ranks.h"

namespace senone {

// Deals a table's entries out to the ranks, which all go through it, so that each gets about as many frames.
//
// A key's hash names two ranks, and the one that is expected to have fewer frames takes it. Two choices are
// enough to keep all within a few utterances of each other, and they let the others drop its targets before
// its turn has come. Only the rank that reads an utterance learns its length, so now and then the ranks say
// how many frames they really have.
class Dealer {
 public:
  Dealer(Ranks& ranks, std::string table_name) : ranks_(ranks), table_name_(std::move(table_name)) {}

  bool MayTake(const std::string& key) const;

  // Whether the next entry is this rank's.
  bool Takes(const std::string& key);

  // Of the entry that it took last, unless that is skipped. Returns the entry's place in the table.
  std::int64_t Count(int frames);

  // At the table's end. Fails, as Takes may, if the ranks have not seen the same keys.
  void Finish() { Compare(/*at_end=*/true); }

 private:
  std::array<int, 2> Candidates(const std::string& key) const;
  void Compare(bool at_end);

  Ranks& ranks_;
  std::string table_name_;
  Digest keys_;
  std::int64_t entries_ = 0, next_comparison_ = 0, own_frames_ = 0, usual_length_ = 1;
  std::vector<std::int64_t> expected_frames_;
};

}  // namespace senone
