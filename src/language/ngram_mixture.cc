// A listed n-gram gets the mean probability exactly. With h' the history h without its oldest word, and sums
// over the words that are listed after h, the others share what is left through the back-off weight
//
//   b(h) = (1 - sum of p(w | h)) / (1 - sum of p(w | h'))
#include "language/ngram_mixture.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_set>
#include <vector>

#include "base/unicode.h"

namespace senone {
namespace {

constexpr int kAbsentWord = -1;

std::optional<std::size_t> PlaceOfNgram(const Ngrams& model, std::span<const int> ngram) {
  const NgramList& list = model.lists[ngram.size() - 1];
  const std::size_t place = list.LowerBound(ngram);
  return place < list.Size() && std::ranges::equal(list[place], ngram) ? std::optional(place) : std::nullopt;
}

// Of the n-gram's last word, after the others.
double ProbabilityIn(const Ngrams& model, std::span<const int> ngram) {
  double backoff = 0;
  for (std::size_t n = std::min(ngram.size(), model.lists.size()); n > 0; --n) {
    if (const auto place = PlaceOfNgram(model, ngram.last(n)))
      return std::pow(10.0, backoff + model.lists[n - 1].probabilities[*place]);
    if (const auto history = n > 1 ? PlaceOfNgram(model, ngram.last(n).first(n - 1)) : std::nullopt)
      backoff += model.lists[n - 2].backoffs[*history];
  }
  return 0;
}

// For each word of one vocabulary, its number in the other.
std::vector<int> NumbersIn(const Vocabulary& to, const Vocabulary& from) {
  std::vector<int> numbers(from.Size());
  for (int word = 0; word < from.Size(); ++word) numbers[word] = to.Find(from[word]).value_or(kAbsentWord);
  return numbers;
}

void Renumber(std::span<const int> ngram, const std::vector<int>& numbers, std::vector<int>& result) {
  result.resize(ngram.size());
  std::ranges::transform(ngram, result.begin(), [&](int word) { return numbers[word]; });
}

NgramList UnionOfOrder(std::span<const Ngrams> models, int order, const Vocabulary& vocabulary) {
  NgramList all{order}, distinct{order};
  for (std::vector<int> ngram; const Ngrams& model : models) {
    if (std::ssize(model.lists) < order) continue;
    const std::vector<int> numbers = NumbersIn(vocabulary, model.vocabulary);
    for (std::size_t i = 0; i < model.lists[order - 1].Size(); ++i) {
      Renumber(model.lists[order - 1][i], numbers, ngram);
      if (std::ranges::min(ngram) != kAbsentWord)
        all.words.insert(all.words.end(), ngram.begin(), ngram.end());
    }
  }
  all.Sort(vocabulary.Size());
  for (std::size_t i = 0; i < all.Size(); ++i) {
    if (i == 0 || !std::ranges::equal(all[i], all[i - 1]))
      distinct.words.insert(distinct.words.end(), all[i].begin(), all[i].end());
  }
  return distinct;
}

void SetMeanProbabilities(std::span<const Ngrams> models, const Vocabulary& vocabulary, NgramList& list) {
  std::vector<double> sums(list.Size());
  for (std::vector<int> ngram; const Ngrams& model : models) {
    const std::vector<int> numbers = NumbersIn(model.vocabulary, vocabulary);
    for (std::size_t i = 0; i < list.Size(); ++i) {
      Renumber(list[i], numbers, ngram);
      sums[i] += ProbabilityIn(model, ngram);
    }
  }
  for (const double sum : sums)
    list.probabilities.push_back(std::max<float>(std::log10(sum / models.size()), NgramList::kNever));
  list.backoffs.resize(list.Size());
}

// Those of the histories of `longer`, which are the model's highest order so far.
void SetBackoffs(const NgramList& longer, Ngrams& model) {
  constexpr double kLeastLeft = 1e-6;  // Less is rounding, after a history that every word follows.
  const auto history = [&](std::size_t i) { return longer[i].first(longer.order - 1); };
  for (std::size_t first = 0, end = 0; first < longer.Size(); first = end) {
    double left = 1, left_below = 1;
    for (; end < longer.Size() && std::ranges::equal(history(end), history(first)); ++end) {
      left -= std::pow(10.0, longer.probabilities[end]);
      left_below -= ProbabilityIn(model, longer[end].subspan(1));
    }
    if (const auto place = PlaceOfNgram(model, history(first)); place && left_below > kLeastLeft)
      model.lists.back().backoffs[*place] = std::log10(std::max(left, kLeastLeft) / left_below);
  }
}

}  // namespace

Ngrams MixNgrams(std::span<const Ngrams> models, const std::function<bool(std::string_view)>& is_wanted) {
  Ngrams mixed;
  int highest_order = 0;
  for (const Ngrams& model : models) {
    highest_order = std::max(highest_order, static_cast<int>(model.lists.size()));
    for (int word = 0; word < model.vocabulary.Size(); ++word) {
      const std::string_view text = model.vocabulary[word];
      if (text == kSentenceStart || text == kSentenceEnd || is_wanted(text)) mixed.vocabulary.Add(text);
    }
  }
  for (int order = 1; order <= highest_order; ++order) {
    NgramList list = UnionOfOrder(models, order, mixed.vocabulary);
    if (list.Size() == 0) break;
    SetMeanProbabilities(models, mixed.vocabulary, list);
    if (order > 1) SetBackoffs(list, mixed);
    mixed.lists.push_back(std::move(list));
  }
  return mixed;
}

void AddUnigrams(std::span<const std::string> words, Ngrams& ngrams) {
  if (words.empty()) return;
  const int known = ngrams.vocabulary.Size();
  std::unordered_set<std::string> folded;
  for (int word = 0; word < known; ++word) folded.insert(FoldCase(ngrams.vocabulary[word]));
  for (const std::string& word : words) {
    if (!folded.contains(FoldCase(word))) ngrams.vocabulary.Add(word);
  }
  NgramList& unigrams = ngrams.lists[0];
  for (int word = known; word < ngrams.vocabulary.Size(); ++word) unigrams.words.push_back(word);
  unigrams.probabilities.resize(unigrams.Size(),
                                -std::log10(known + 10.0 * (ngrams.vocabulary.Size() - known)));
  unigrams.backoffs.resize(unigrams.Size());
}

}  // namespace senone
