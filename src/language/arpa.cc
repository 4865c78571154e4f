#include "language/arpa.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/text.h"
#include "io/text_table.h"

namespace senone {
namespace {

constexpr std::string_view kArpaStart = "\\data\\", kArpaEnd = "\\end\\";

std::string SectionTitle(std::size_t order) { return fmt::format("\\{}-grams:", order); }

class ArpaReader {
 public:
  explicit ArpaReader(Input& input) : input_(input) {}

  Ngrams Read() && {
    SkipPreamble();
    ReadCounts();
    for (const std::int64_t count : counts_) {
      if (line_ == kArpaEnd && count == 0) continue;
      ReadSection(count);
    }
    if (line_ != kArpaEnd) Fail("expected {}, found {}", kArpaEnd, Quoted(line_));
    if (ngrams_.lists.empty() || ngrams_.lists[0].words.empty()) Fail("there are no unigrams");
    // To read on to the end is to check a compressed file's checksum.
    if (const auto more = input_.Line()) Fail("{} follows {}", Quoted(*more), kArpaEnd);
    for (NgramList& list : ngrams_.lists) {
      list.Sort(ngrams_.vocabulary.Size());
      RefuseRepeats(list);
    }
    return std::move(ngrams_);
  }

 private:
  void NextLine() {
    std::optional<std::string> line = input_.Line();
    if (!line) Fail("the file ends before {}; is it truncated?", kArpaEnd);
    line_ = std::move(*line);
  }

  void SkipPreamble() {
    for (NextLine(); line_ != kArpaStart; NextLine()) {
      if (line_ == "iARPA" || line_.starts_with("qARPA"))
        Fail("this is one of IRSTLM's own formats; convert it with compile-lm --text=yes");
    }
  }

  void ReadCounts() {
    constexpr std::string_view kKeyword = "ngram";
    std::int64_t total = 0;
    for (NextLine(); line_.starts_with(kKeyword); NextLine()) {
      const std::vector<std::string> sides = Split(line_.substr(kKeyword.size()), '=');
      const auto count = TryParse<std::int64_t>(Trimmed(sides.back()));
      const int order = static_cast<int>(counts_.size()) + 1;
      if (sides.size() != 2 || TryParse<int>(Trimmed(sides[0])) != order || !count || *count < 0)
        Fail("expected 'ngram {}=COUNT', found {}", order, Quoted(line_));
      if (order > Ngrams::kHighestOrder) Fail("the order is above the limit of {}", Ngrams::kHighestOrder);
      if (*count > Ngrams::kMostNgrams - total) FailTooMany();
      total += counts_.emplace_back(*count);
    }
    if (counts_.empty()) Fail("expected 'ngram 1=COUNT', found {}", Quoted(line_));
  }

  void ReadSection(std::int64_t stated_count) {
    NgramList& list = ngrams_.lists.emplace_back();
    list.order = static_cast<int>(ngrams_.lists.size());
    if (line_ != SectionTitle(list.order))
      Fail("expected {}, found {}", SectionTitle(list.order), Quoted(line_));
    for (NextLine(); !line_.starts_with('\\'); NextLine()) ReadNgram(list);
    if (std::cmp_not_equal(list.Size(), stated_count))
      Warn("the language model states {} {}-grams, but holds {}", stated_count, list.order, list.Size());
  }

  void ReadNgram(NgramList& list) {
    if (++total_ > Ngrams::kMostNgrams) FailTooMany();
    std::string_view rest = line_;
    list.probabilities.push_back(Logarithm(TakeWord(rest), list.order));
    for (int i = 0; i < list.order; ++i) {
      const std::string_view word = TakeWord(rest);
      if (word.empty()) FailOnNgram(list.order);
      list.words.push_back(ngrams_.vocabulary.Add(word));
    }
    list.backoffs.push_back(rest.empty() ? 0 : Logarithm(Trimmed(rest), list.order));
  }

  float Logarithm(std::string_view text, int order) const {
    const std::optional<float> value = TryParse<float>(text);
    if (!value || std::isnan(*value) || *value > -NgramList::kNever) FailOnNgram(order);
    return std::max(*value, NgramList::kNever);
  }

  void RefuseRepeats(const NgramList& list) const {
    for (std::size_t i = 1; i < list.Size(); ++i) {
      if (!std::ranges::equal(list[i - 1], list[i])) continue;
      std::string text;
      for (const int word : list[i]) text.append(" ").append(ngrams_.vocabulary[word]);
      Fail("the {}-gram {} occurs twice", list.order, Quoted(Trimmed(text)));
    }
  }

  [[noreturn]] void FailOnNgram(int order) const {
    Fail("expected a log probability, a {}-gram and perhaps a back-off weight, found {}", order,
         Quoted(line_));
  }

  [[noreturn]] static void FailTooMany() { Fail("there are more than {} n-grams", Ngrams::kMostNgrams); }

  Input& input_;
  std::string line_;
  std::vector<std::int64_t> counts_;  // As the header states them. They claim no memory.
  int total_ = 0;
  Ngrams ngrams_;
};

}  // namespace

bool LooksLikeArpa(Input& input) {
  constexpr std::size_t kLongestPreamble = 1 << 16;
  const std::string_view head = input.Peek(kLongestPreamble);
  return head.contains(kArpaStart) && head.contains("ngram") && head.contains('=');
}

Ngrams ReadArpa(Input& input) { return ArpaReader(input).Read(); }

void WriteArpa(const Ngrams& ngrams, Output& output) {
  output.Write(fmt::format("{}\n", kArpaStart));
  for (const NgramList& list : ngrams.lists)
    output.Write(fmt::format("ngram {}={}\n", list.order, list.Size()));
  for (const NgramList& list : ngrams.lists) {
    output.Write(fmt::format("\n{}\n", SectionTitle(list.order)));
    for (std::size_t i = 0; i < list.Size(); ++i) {
      std::string line = fmt::to_string(list.probabilities[i]);
      for (char separator = '\t'; const int word : list[i])
        line.append(1, std::exchange(separator, ' ')).append(ngrams.vocabulary[word]);
      if (list.backoffs[i] != 0) line += fmt::format("\t{}", list.backoffs[i]);
      output.Write(line += '\n');
    }
  }
  output.Write(fmt::format("\n{}\n", kArpaEnd));
}

}  // namespace senone
