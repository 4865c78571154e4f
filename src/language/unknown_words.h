#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "language/lexicon.h"

namespace senone {

// Counts the words of some transcripts that a lexicon lacks.
class UnknownWords {
 public:
  // Lexicon::Match, with the word counted.
  const std::string* Match(const Lexicon& lexicon, std::string_view word);

  std::int64_t NumTokens() const { return tokens_; }
  std::int64_t NumUnknownTokens() const { return unknown_tokens_; }
  std::vector<std::pair<std::string, std::int64_t>> Counts() const;  // The commonest first.

  // Warns of the unknown words, and of those that matched only in another letter case. Fails if most tokens
  // are unknown. `transcripts` names their file, and `fate` goes on from "they", as in "are aligned as
  // <unk>".
  void Report(std::string_view transcripts, std::string_view fate) const;

 private:
  std::int64_t tokens_ = 0, unknown_tokens_ = 0, respelt_tokens_ = 0;
  std::map<std::string, std::int64_t> counts_;
  std::string first_respelling_;
};

}  // namespace senone
