// What a search finds. Times are frames from the utterance's start, and `end` is the first one after.
#pragma once

#include <span>
#include <vector>

#include "search/hmm_table.h"

namespace senone {

struct TimedWord {
  int word;  // In the graph's vocabulary.
  int begin, end;
  float confidence = 1;  // From 0 to 1.
};

struct TimedPhone {
  int phone, begin, end;

  bool operator==(const TimedPhone&) const = default;
};

struct TimedState {
  int state, begin, end;  // The state is one of the graph's HmmTable.
};

// A stretch of a path.
struct Hypothesis {
  std::vector<TimedWord> words;
  std::vector<TimedState> states;  // Only if the search was asked for them.
};

// Silence is a phone. CTC's blanks after a phone belong to none.
std::vector<TimedPhone> PhonesOf(std::span<const TimedState> states, const HmmTable& hmms);

// The output that scores each frame.
std::vector<int> OutputsOf(std::span<const TimedState> states, const HmmTable& hmms);

}  // namespace senone
