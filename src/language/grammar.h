// What may be said, and how likely it is: an n-gram model, a list of phrases, a word loop or one transcript.
#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "language/ngrams.h"
#include "language/vocabulary.h"

namespace senone {

// A deterministic automaton over words, in flat arrays. A word that has no arc in a state is tried in that
// state's back-off state. Scores are natural logarithms, and add up to a sentence's log probability.
struct Grammar {
  static constexpr int kNoState = -1;
  static constexpr float kImpossible = -std::numeric_limits<float>::infinity();

  struct State {
    int first_arc = 0, num_arcs = 0;  // Sorted by word.
    int backoff = kNoState;           // Always an earlier state.
    float backoff_score = 0;
    float final_score = kImpossible;  // For the sentence to end here.
  };

  struct Arc {
    int word, next;
    float score;
  };

  Vocabulary vocabulary;
  std::vector<State> states;
  std::vector<Arc> arcs;
  int start = 0;
  float start_score = 0;

  std::span<const Arc> ArcsOf(int state) const {
    return std::span(arcs).subspan(states[state].first_arc, states[state].num_arcs);
  }
};

// A history that no n-gram continues gets no state: its back-off weight is added to the arcs that lead to it.
Grammar NgramGrammar(Ngrams ngrams);

// Any sequence of the words, at no cost.
Grammar WordLoop(std::span<const std::string> words);

// Exactly one of the phrases, at no cost. A phrase may be empty.
Grammar PhraseGrammar(std::span<const std::vector<std::string>> phrases);

// An ARPA file, or a sentence on each line to estimate a trigram from. Either may be compressed with gzip.
// Any of `added_words` that it lacks become unigrams.
Grammar ReadLanguageModel(std::string_view name, std::span<const std::string> added_words = {});

// One of a file's lines, or nothing.
Grammar ReadPhrases(std::string_view name);

}  // namespace senone
