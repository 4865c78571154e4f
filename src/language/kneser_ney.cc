// With c an n-gram's count, h' the history h without its oldest word, and a uniform distribution below the
// unigrams:
//
//   p(w | h) = (c(hw) - D(c(hw))) / c(h) + b(h) p(w | h'),   b(h) = sum over w of D(c(hw)) / c(h)
//
// Below the highest order, c is the number of different words that precede the n-gram, unless it starts a
// sentence. b(h) is also the back-off weight.
#include "language/kneser_ney.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/log.h"
#include "base/unicode.h"

namespace senone {
namespace {

// Sorts the list, leaves one of each n-gram, and returns how many there were of it.
std::vector<int> MergeRepeats(NgramList& list, int vocabulary_size) {
  list.Sort(vocabulary_size);
  NgramList distinct{list.order};
  std::vector<int> counts;
  for (std::size_t i = 0; i < list.Size(); ++i) {
    if (i == 0 || !std::ranges::equal(list[i], list[i - 1])) {
      distinct.words.insert(distinct.words.end(), list[i].begin(), list[i].end());
      counts.push_back(0);
    }
    ++counts.back();
  }
  list = std::move(distinct);
  return counts;
}

// D(c) = c - (c + 1) Y n(c + 1) / n(c) for c up to 3, where n(c) n-grams have the count c and
// Y = n(1) / (n(1) + 2 n(2)). Where the text is too small or too regular for that, D(c) = c / 2.
class Discounts {
 public:
  explicit Discounts(const std::vector<int>& counts) {
    std::array<double, kLargest + 2> n{};
    for (const int count : counts) {
      if (count <= kLargest + 1) ++n.at(count);
    }
    if (std::ranges::min(std::span(n).subspan(1)) == 0) return;
    std::array<double, kLargest + 1> estimates{};
    for (int c = 1; c <= kLargest; ++c)
      estimates.at(c) = c - (c + 1) * n[1] / (n[1] + 2 * n[2]) * n.at(c + 1) / n.at(c);
    if (std::ranges::min(std::span(estimates).subspan(1)) > 0) discounts_ = estimates;
  }

  double operator()(int count) const { return discounts_.at(std::min(count, kLargest)); }

 private:
  static constexpr int kLargest = 3;

  std::array<double, kLargest + 1> discounts_ = {0, 0.5, 1, 1.5};
};

// Fills in the list's probabilities, and the back-off weights of the list below it, which unigrams lack.
void InterpolateOrder(NgramList& list, const std::vector<int>& counts, NgramList* lower) {
  const Discounts discount(counts);
  const auto history = [&](std::size_t i) { return list[i].first(list.order - 1); };
  list.backoffs.resize(list.Size());
  for (std::size_t first = 0, end = 0; first < list.Size(); first = end) {
    double total = 0, discounted = 0;
    for (; end < list.Size() && std::ranges::equal(history(end), history(first)); ++end) {
      total += counts[end];
      discounted += discount(counts[end]);
    }
    if (lower) lower->backoffs[lower->LowerBound(history(first))] = std::log10(discounted / total);
    for (std::size_t i = first; i < end; ++i) {
      const double below = lower ? std::pow(10.0, lower->probabilities[lower->LowerBound(list[i].subspan(1))])
                                 : 1.0 / (list.Size() - 1);  // All words but <s>.
      list.probabilities.push_back(
          counts[i] == 0 ? NgramList::kNever
                         : std::log10((counts[i] - discount(counts[i]) + discounted * below) / total));
    }
  }
}

}  // namespace

void KneserNey::AddSentence(std::string_view sentence) {
  text_.push_back(vocabulary_.Add(kSentenceStart));
  for (const std::string_view word : SplitAtSpaces(sentence)) {
    if (word != kSentenceStart && word != kSentenceEnd) text_.push_back(vocabulary_.Add(word));
  }
  text_.push_back(vocabulary_.Add(kSentenceEnd));
  ends_.push_back(text_.size());
  if (text_.size() > Ngrams::kMostNgrams / kDefaultOrder)
    Fail("there are more than {} words", Ngrams::kMostNgrams / kDefaultOrder);
}

Ngrams KneserNey::Estimate(int order) const {
  if (vocabulary_.Size() <= 2) Fail("there are no words to estimate a language model from");
  Ngrams ngrams{vocabulary_, std::vector<NgramList>(order)};
  std::vector<std::vector<int>> counts(order);
  for (int n = order; n >= 1; --n) {
    NgramList& list = ngrams.lists[n - 1];
    list.order = n;
    const auto add = [&](std::span<const int> ngram) {
      list.words.insert(list.words.end(), ngram.begin(), ngram.end());
    };
    for (std::size_t s = 1; s < ends_.size(); ++s) {
      for (std::size_t at = ends_[s - 1]; at + n <= ends_[s] && (n == order || at == ends_[s - 1]); ++at)
        add(std::span(text_).subspan(at, n));
    }
    for (std::size_t i = 0; n < order && i < ngrams.lists[n].Size(); ++i) add(ngrams.lists[n][i].subspan(1));
    counts[n - 1] = MergeRepeats(list, vocabulary_.Size());
  }
  counts[0][0] = 0;  // <s> is never predicted.
  for (int n = 0; n < order; ++n)
    InterpolateOrder(ngrams.lists[n], counts[n], n > 0 ? &ngrams.lists[n - 1] : nullptr);
  return ngrams;
}

}  // namespace senone
