#include "language/unknown_words.h"

#include <algorithm>
#include <functional>

#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"

namespace senone {

const std::string* UnknownWords::Match(const Lexicon& lexicon, std::string_view word) {
  const std::string* const spelling = lexicon.Match(word);
  ++tokens_;
  if (spelling == nullptr) {
    ++unknown_tokens_;
    ++counts_[std::string(word)];
  } else if (*spelling != word && Nfc(*spelling) != Nfc(word) && respelt_tokens_++ == 0) {
    first_respelling_ = fmt::format("{} for {}", Quoted(word), Quoted(*spelling));
  }
  return spelling;
}

std::vector<std::pair<std::string, std::int64_t>> UnknownWords::Counts() const {
  std::vector<std::pair<std::string, std::int64_t>> counts(counts_.begin(), counts_.end());
  std::ranges::stable_sort(counts, std::greater(), &std::pair<std::string, std::int64_t>::second);
  return counts;
}

void UnknownWords::Report(std::string_view transcripts, std::string_view fate) const {
  constexpr std::size_t kMostListed = 20;
  if (respelt_tokens_ > 0) {
    Warn("{}: {} of {} words were found in the lexicon in another letter case, such as {}", transcripts,
         respelt_tokens_, tokens_, first_respelling_);
  }
  if (unknown_tokens_ == 0) return;
  const auto counts = Counts();
  std::string list;
  for (std::size_t i = 0; i < std::min(counts.size(), kMostListed); ++i)
    list += fmt::format("{}{} ({})", i == 0 ? "" : ", ", Quoted(counts[i].first), counts[i].second);
  if (counts.size() > kMostListed) list += fmt::format(" and {} others", counts.size() - kMostListed);
  const std::string finding =
      fmt::format("{}: {} of {} words are not in the lexicon", transcripts, unknown_tokens_, tokens_);
  if (2 * unknown_tokens_ > tokens_) Fail("{}; is it the right one? They are {}", finding, list);
  Warn("{}, so they {}: {}", finding, fate, list);
}

}  // namespace senone
