#pragma once

#include <map>
#include <string>
#include <vector>

namespace senone {

// Words as sequences of HMM states. Each phone is three states, left to right, and each state has its own
// pdf. Silence, the phone `sil` in either case, has the first three; the other phones follow in byte order.
class Lexicon {
 public:
  static constexpr int kStatesPerPhone = 3;
  using Pdfs = std::vector<int>;
  using Pronunciations = std::vector<Pdfs>;

  // Reads lines of a word and its phones. A word may have several.
  explicit Lexicon(const std::string& name);

  static Pdfs Silence() { return {0, 1, 2}; }

  int NumPdfs() const { return kStatesPerPhone * static_cast<int>(phones_.size()); }
  const std::string& PhoneOf(int pdf) const { return phones_[pdf / kStatesPerPhone]; }
  const std::map<std::string, Pronunciations>& Words() const { return words_; }
  const Pronunciations& Pronounce(const std::string& word) const;  // An unknown word is an Error.

  // The words, with `oov` in place of unknown ones. Those are an Error if it is empty.
  std::vector<std::string> KnownWords(std::vector<std::string> words, const std::string& oov) const;

 private:
  std::string name_;
  std::vector<std::string> phones_;
  std::map<std::string, Pronunciations> words_;
};

}  // namespace senone
