#pragma once

#include <span>
#include <vector>

#include "language/units.h"

namespace senone {

// The HMMs of all symbols in all contexts, laid out for the search.
class HmmTable {
 public:
  static constexpr int kNoOutput = -1;
  static constexpr int kAnyPause = -2;  // In place of a barred output.

  struct State {
    int enter, stay;  // Outputs.
    int barred;       // The output with which the next phone may not start, if any.
    int context;      // That the next phone has.
    int phone;
    bool is_first, is_last, exits;  // The state after one that is not the last is the next in the table.
    bool is_blank;                  // It follows its phone's sound, and is no part of it.
  };

  struct Entry {
    int state, output;  // The first of an HMM, and its `enter`.
  };

  explicit HmmTable(const Units& units);

  int NumOutputs() const { return num_outputs_; }
  int NumContexts() const { return static_cast<int>(entries_.size() / num_symbols_); }
  bool PausesBetweenWords() const { return pauses_between_words_; }
  bool RepeatsPauses() const { return repeats_pauses_; }

  const State& operator[](int state) const { return states_[state]; }

  // For each symbol.
  std::span<const Entry> EntriesAfter(int context) const {
    return std::span(entries_).subspan(context * num_symbols_, num_symbols_);
  }

 private:
  int num_outputs_;
  std::size_t num_symbols_;
  bool pauses_between_words_, repeats_pauses_;
  std::vector<State> states_;
  std::vector<Entry> entries_;
};

}  // namespace senone
