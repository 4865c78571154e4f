#include "language/grammar.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "base/log.h"
#include "io/text_table.h"
#include "io/unzipped.h"
#include "language/arpa.h"
#include "language/kneser_ney.h"
#include "language/ngram_mixture.h"

namespace senone {
namespace {

// Pruning can remove the history of an n-gram that it keeps. Such histories come back, with NaN for the
// probability that backing off gives them.
void RestoreHistories(const NgramList& longer, NgramList& list, int vocabulary_size) {
  const std::size_t size = list.Size();
  for (std::size_t i = 0, at = 0; i < longer.Size(); ++i) {
    const std::span<const int> history = longer[i].first(list.order);
    while (at < size && std::ranges::lexicographical_compare(list[at], history)) ++at;
    if (at < size && std::ranges::equal(list[at], history)) continue;
    if (list.Size() > size && std::ranges::equal(list[list.Size() - 1], history)) continue;
    list.words.insert(list.words.end(), history.begin(), history.end());
    list.probabilities.push_back(std::numeric_limits<float>::quiet_NaN());
    list.backoffs.push_back(0);
  }
  if (list.Size() > size) list.Sort(vocabulary_size);
}

// Makes an arc of each n-gram, in the order of the lists, and a state of each that a longer one continues.
class NgramCompiler {
 public:
  explicit NgramCompiler(Ngrams ngrams) : lists_(std::move(ngrams.lists)) {
    grammar_.vocabulary = std::move(ngrams.vocabulary);
  }

  Grammar Compile() && {
    std::size_t total = lists_.back().Size();
    for (std::size_t n = lists_.size() - 1; n > 0; --n) {
      RestoreHistories(lists_[n], lists_[n - 1], grammar_.vocabulary.Size());
      total += lists_[n - 1].Size();
    }
    if (total > Ngrams::kMostNgrams)
      Fail("with their histories, there are more than {} n-grams", Ngrams::kMostNgrams);
    grammar_.arcs.reserve(total);
    skipped_backoffs_.reserve(total);
    grammar_.states.push_back({.num_arcs = static_cast<int>(lists_[0].Size())});
    for (std::size_t n = 0; n < lists_.size(); ++n) {
      AddOrder(lists_[n], n + 1 < lists_.size() ? lists_[n + 1] : NgramList{}, n + 1 == lists_.size());
      lists_[n] = {};
    }
    AddSentenceMarkers();
    for (std::size_t i = 0; i < total; ++i) grammar_.arcs[i].score += skipped_backoffs_[i];
    return std::move(grammar_);
  }

 private:
  static constexpr float kLn10 = std::numbers::ln10_v<float>;

  struct Step {
    float score;  // The word's log probability.
    int next;
    float skipped_backoffs;  // Of the histories that have no state, on the way to `next`.
  };

  Step Follow(int state, int word) const {
    float score = 0;
    for (; state != Grammar::kNoState; state = grammar_.states[state].backoff) {
      const auto arcs = grammar_.ArcsOf(state);
      const auto arc = std::ranges::lower_bound(arcs, word, {}, &Grammar::Arc::word);
      if (arc != arcs.end() && arc->word == word)
        return {score + arc->score, arc->next, skipped_backoffs_[&*arc - grammar_.arcs.data()]};
      score += grammar_.states[state].backoff_score;
    }
    return {NgramList::kNever * kLn10, 0, 0};
  }

  void AddOrder(const NgramList& list, const NgramList& longer, bool is_highest) {
    const std::size_t first_longer_arc = grammar_.arcs.size() + list.Size();
    for (std::size_t i = 0, end = 0; i < list.Size(); ++i) {
      while (std::ssize(grammar_.arcs) >=
             grammar_.states[state_].first_arc + grammar_.states[state_].num_arcs)
        ++state_;
      const Grammar::State from = grammar_.states[state_];
      const int word = list[i].back();
      const Step lower = Follow(from.backoff, word);
      const float score = std::isnan(list.probabilities[i]) ? from.backoff_score + lower.score
                                                            : list.probabilities[i] * kLn10;
      const float backoff_score = (is_highest ? 0 : list.backoffs[i] * kLn10) + lower.skipped_backoffs;

      const std::size_t first = end;
      while (end < longer.Size() && std::ranges::equal(longer[end].first(list.order), list[i])) ++end;
      const bool is_continued = end > first;
      grammar_.arcs.push_back(
          {word, is_continued ? static_cast<int>(grammar_.states.size()) : lower.next, score});
      skipped_backoffs_.push_back(is_continued ? 0 : backoff_score);
      if (is_continued) {
        grammar_.states.push_back({static_cast<int>(first_longer_arc + first), static_cast<int>(end - first),
                                   lower.next, backoff_score});
      }
    }
  }

  void AddSentenceMarkers() {
    if (const auto word = grammar_.vocabulary.Find(kSentenceStart)) {
      const Step step = Follow(0, *word);
      grammar_.start = step.next;
      grammar_.start_score = step.skipped_backoffs;
    }
    const std::optional<int> end = grammar_.vocabulary.Find(kSentenceEnd);
    for (int state = 0; state < std::ssize(grammar_.states); ++state)
      grammar_.states[state].final_score = end ? Follow(state, *end).score : 0;
  }

  std::vector<NgramList> lists_;
  Grammar grammar_;
  std::vector<float> skipped_backoffs_;  // For each arc.
  int state_ = 0;                        // That the latest arc leaves.
};

Ngrams EstimateFromLines(Input& input) {
  KneserNey estimator;
  while (const auto sentence = input.Line()) {
    if (sentence->starts_with("\\1-grams:"))
      Fail("this looks like an ARPA file, but it has no \\data\\ line");
    estimator.AddSentence(*sentence);
  }
  return estimator.Estimate();
}

}  // namespace

Grammar NgramGrammar(Ngrams ngrams) { return NgramCompiler(std::move(ngrams)).Compile(); }

Grammar WordLoop(std::span<const std::string> words) {
  Grammar grammar;
  for (const std::string& word : words) grammar.vocabulary.Add(word);
  for (int word = 0; word < grammar.vocabulary.Size(); ++word) grammar.arcs.push_back({word, 0, 0});
  grammar.states.push_back({.num_arcs = grammar.vocabulary.Size(), .final_score = 0});
  return grammar;
}

Grammar PhraseGrammar(std::span<const std::vector<std::string>> phrases) {
  Grammar grammar;
  std::map<std::pair<int, int>, int> next_states;  // By state and word.
  grammar.states.emplace_back();
  for (const std::vector<std::string>& phrase : phrases) {
    int state = 0;
    for (const std::string& word : phrase) {
      const auto [arc, is_new] =
          next_states.try_emplace({state, grammar.vocabulary.Add(word)}, grammar.states.size());
      if (is_new) grammar.states.emplace_back();
      state = arc->second;
    }
    grammar.states[state].final_score = 0;
  }
  for (const auto& [from, next] : next_states) {
    Grammar::State& state = grammar.states[from.first];
    if (state.num_arcs++ == 0) state.first_arc = static_cast<int>(grammar.arcs.size());
    grammar.arcs.push_back({from.second, next, 0});
  }
  return grammar;
}

Grammar ReadLanguageModel(std::string_view name, std::span<const std::string> added_words) {
  Input file(name);
  return WithContext(file.Name(), [&] {
    Input input(Unzipped(file));
    Ngrams ngrams = LooksLikeArpa(input) ? ReadArpa(input) : EstimateFromLines(input);
    AddUnigrams(added_words, ngrams);
    return NgramGrammar(std::move(ngrams));
  });
}

Grammar ReadPhrases(std::string_view name) {
  std::vector<std::vector<std::string>> phrases(1);
  for (const TextLine& line : ReadTextLines(name)) {
    std::vector<std::string>& phrase = phrases.emplace_back(line.Fields());
    phrase.insert(phrase.begin(), line.key);
  }
  if (phrases.size() == 1) Fail("{} holds no phrases", name);
  return PhraseGrammar(phrases);
}

}  // namespace senone
