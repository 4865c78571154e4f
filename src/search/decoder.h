// Recognition with a language model, a list of phrases or a word loop, and the settings that suit each.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "search/search.h"
#include "search/speller.h"

namespace senone {

// With neither file, any sequence of the lexicon's words is recognised. What is unset follows from the
// grammar and the units; see docs/decoding.md.
struct DecoderOptions {
  std::string lm, phrases;
  std::optional<float> beam, acoustic_scale, word_penalty, silence_probability;
  int max_active = SearchOptions().max_active;
  std::vector<std::string> added_words = {};  // They can be recognised even if the language model lacks them.
};

// Immutable, so threads may share it. Each needs a search of its own.
class Decoder {
 public:
  // Warns of the language model's words that cannot be spelt. In a phrase, such a word is an Error.
  Decoder(const Units& units, const Lexicon& lexicon, const DecoderOptions& options);

  const SearchGraph& Graph() const { return graph_; }
  Search NewSearch() const { return {graph_, search_options_}; }
  bool HasPhrases() const { return has_phrases_; }

  // Search::Finish, except that part of a phrase is no result.
  Hypothesis Finish(Search& search) const;

  // Decodes a table of log-likelihoods on several threads, and reports on the caller's thread, in the table's
  // order. Returns the number of utterances.
  using Report = std::function<void(const std::string& utterance, const Hypothesis&)>;
  int DecodeTable(const std::string& rspecifier, int num_threads, const Report& report) const;

 private:
  SearchGraph graph_;
  SearchOptions search_options_;
  bool has_phrases_;
};

}  // namespace senone
