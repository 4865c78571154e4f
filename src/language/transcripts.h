// The supervision of a run that has no alignments: what was said, the units that spell it, and its graphs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "language/lexicon.h"
#include "language/symbol_graph.h"

namespace senone {

class Transcripts {
 public:
  struct Numerator {
    std::vector<std::int32_t> graph;  // In LogArithmetic.
    int states;
    int fewest_frames;  // Of outputs.
  };

  // Each file has lines of a key and its words. With an empty lexicon, words are spelt in letters. A word
  // that cannot be spelt becomes the noise unit. `trained` are kept if they suit the topology and have all
  // the phones.
  Transcripts(std::span<const std::string> files, const Lexicon& lexicon, Topology topology,
              const std::optional<Units>& trained);

  const Units& GetUnits() const { return units_; }
  bool Has(const std::string& key) const { return words_of_.contains(key); }

  // Under CTC its weights are 1, and else those that its paths have in the denominator.
  Numerator NumeratorOf(const std::string& key) const;

  // In LeakyArithmetic; empty under CTC. `leak` is the share of all mass that is spread anew after each
  // frame.
  std::vector<std::int32_t> Denominator(double leak) const;

  int EditsFrom(const std::string& key, std::span<const int> phones) const;  // See EditsToFit.

  // Those of the first file, in the lexicon's own spelling, for a language model. A word that cannot be spelt
  // is `unknown`.
  std::vector<std::vector<std::string>> TrainingSentences(const std::string& unknown) const;

 private:
  using Pronunciations = std::vector<Lexicon::Pronunciation>;
  struct Word {
    Pronunciations pronunciations;
    SpokenForms forms = {};  // Under the units at hand.
  };
  using Vocabulary = std::map<std::string, Word>;  // The empty word stands for those that cannot be spelt.

  void Read(const std::string& file, const Lexicon& lexicon);
  Units::Inventory PlainInventory(const Lexicon& lexicon, Topology topology) const;
  Units ReadAndChooseUnits(std::span<const std::string> files, const Lexicon& lexicon, Topology topology,
                           const std::optional<Units>& trained);
  SymbolModel SpellAndCount(const Units& units);
  SymbolGraph GraphOf(const Units& units, const std::string& key) const;

  Vocabulary vocabulary_;
  std::map<std::string, std::vector<const Vocabulary::value_type*>> words_of_;
  std::vector<std::string> training_keys_;
  Units units_;
  SymbolModel model_;
};

}  // namespace senone
