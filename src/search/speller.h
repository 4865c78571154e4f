// From words to the spellings and graphs that a search needs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "language/grammar.h"
#include "language/lexicon.h"
#include "language/units.h"
#include "search/search_graph.h"

namespace senone {

// Three states for each of the lexicon's phones: the units of a model that was trained on frames.
Units ThreeStateUnits(const Lexicon& lexicon);

// Spells words with a lexicon. If the units are letters, a word that it does not give in them is spelt letter
// by letter. Both must outlive it.
class Speller {
 public:
  Speller(const Units& units, const Lexicon& lexicon);

  const Units& GetUnits() const { return units_; }

  // None if the lexicon lacks the word, or the units one of its letters. An unknown phone is an Error.
  std::vector<Spelling> Spell(const Vocabulary& vocabulary, int word) const;

 private:
  bool IsGivenInUnits(const std::string& entry) const;
  std::vector<int> SpellLetters(std::string_view word) const;

  const Units& units_;
  const Lexicon& lexicon_;
  std::map<std::string, std::string> letters_;  // By FoldCase(letter).
};

struct RecognitionGraph {
  SearchGraph graph;
  std::vector<std::string> missing;  // The grammar's words that could not be spelt, but for `<unk>`.
};

// Pronunciations that are only silence are left out. Fails if no word can be spelt.
RecognitionGraph BuildRecognitionGraph(const Grammar& grammar, const Speller& speller);

}  // namespace senone
