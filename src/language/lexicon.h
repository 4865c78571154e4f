#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace senone {

// Words and their phones. Which outputs of a network a phone has is for Units to say.
class Lexicon {
 public:
  struct Pronunciation {
    std::vector<std::string> phones;  // At least one.
    float probability = 1;            // Above 0, and at most 1.
    // HTK's output symbol: what a decoder prints in place of the word. If it is empty, nothing is printed.
    std::optional<std::string> output = {};

    bool operator==(const Pronunciation&) const = default;
  };

  Lexicon() = default;

  // Reads Kaldi's lexicon.txt or lexiconp.txt, CMUdict, or a dictionary of HTK or of the Montreal Forced
  // Aligner; see docs/formats.md. A file with no words is an Error.
  explicit Lexicon(const std::string& name);

  const std::map<std::string, std::vector<Pronunciation>>& Words() const { return words_; }

  // The lexicon's own spelling of a word: the same, or else one in another normal form, or else one in
  // another letter case. Null if there is none, or if there are several that are pronounced differently.
  const std::string* Match(std::string_view word) const;

  // "sil", which stands for that name in any letter case, and then the other phones in byte order.
  std::vector<std::string> Phones() const;

  // Adds a word, or replaces its pronunciations. One that is given twice is kept once.
  void Set(const std::string& word, std::vector<Pronunciation> pronunciations);

  // A dictionary in HTK's form, which reads back as the same lexicon unless that has no words.
  std::string Text() const;

  bool operator==(const Lexicon& other) const { return words_ == other.words_; }

 private:
  std::map<std::string, std::vector<Pronunciation>> words_;
  std::unordered_multimap<std::string, std::string> spellings_;  // From FoldCase(word) to the word.
};

}  // namespace senone
