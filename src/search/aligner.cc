#include "search/aligner.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "search/posterior_check.h"

namespace senone {
namespace {

// Those that a path through the symbols cannot avoid.
std::vector<int> RequiredStates(const HmmTable& hmms, std::span<const int> symbols) {
  std::vector<int> states;
  for (int context = Units::kSilence; const int symbol : symbols) {
    states.push_back(hmms.EntriesAfter(context)[symbol].state);
    while (!hmms[states.back()].exits) states.push_back(states.back() + 1);
    context = hmms[states.back()].context;
  }
  return states;
}

double Misfit(std::span<const int> outputs, const Aligner::Scores& score) {
  std::int64_t above = 0, all = 0;
  auto output = outputs.begin();
  score([&](const HostMatrix& scores) {
    for (int t = 0; t < scores.rows; ++t)
      above += std::ranges::count_if(scores.Row(t),
                                     [own = scores(t, *output++)](float other) { return other > own; });
    all += std::ssize(scores.values);
  });
  return static_cast<double>(above) / static_cast<double>(all);
}

}  // namespace

std::vector<std::vector<Spelling>> Aligner::SpellAll(const Vocabulary& vocabulary) const {
  std::vector<std::vector<Spelling>> choices;
  for (int word = 0; word < vocabulary.Size(); ++word) {
    choices.push_back(speller_.Spell(vocabulary, word));
    if (choices.back().empty()) Fail("the word {} has no pronunciation", Quoted(vocabulary[word]));
  }
  return choices;
}

std::optional<Alignment> Aligner::Align(std::span<const std::string> words,
                                        const HostMatrix& log_likelihoods) const {
  if (log_likelihoods.rows == 0) return std::nullopt;
  RequireOutputs(hmms_, log_likelihoods.cols);
  RefusePosteriors(log_likelihoods);
  return Align(words, log_likelihoods.rows, [&](const TakeScores& take) { take(log_likelihoods); });
}

std::optional<Alignment> Aligner::Align(std::span<const std::string> words, int frames,
                                        const Scores& score) const {
  const std::vector<std::string> transcript(words.begin(), words.end());
  const Grammar grammar = PhraseGrammar({&transcript, 1});
  std::vector<Spelling> spellings;
  std::vector<std::size_t> fewest_frames;
  for (const std::vector<Spelling>& choices : SpellAll(grammar.vocabulary)) {
    spellings.insert(spellings.end(), choices.begin(), choices.end());
    const Spelling& shortest =
        *std::ranges::min_element(choices, {}, [](const Spelling& s) { return s.symbols.size(); });
    fewest_frames.push_back(RequiredStates(hmms_, shortest.symbols).size());
  }
  std::size_t needed = 0;
  for (const Grammar::Arc& arc : grammar.arcs) needed += fewest_frames[arc.word];
  if (std::cmp_less(frames, needed)) return std::nullopt;

  // With no beam the scores may have any scale, and the search is exact for a transcript of fewer states than
  // this.
  SearchGraph graph(hmms_, grammar, std::move(spellings));
  for (const int max_active : {2000, 10000}) {
    Search search(graph, {.max_active = max_active, .trace_states = true});
    score([&](const HostMatrix& scores) { search.Advance(scores); });
    SearchResult result = search.Finish();
    if (!result.is_complete) continue;
    const double misfit = Misfit(OutputsOf(result.hypothesis.states, hmms_), score);
    return Alignment{std::move(graph), std::move(result.hypothesis), misfit};
  }
  return std::nullopt;
}

std::vector<int> Aligner::FlatStart(std::span<const std::string> words, int frames) const {
  Vocabulary vocabulary;
  for (const std::string& word : words) vocabulary.Add(word);
  const std::vector<std::vector<Spelling>> spellings = SpellAll(vocabulary);
  std::vector<int> symbols = {Units::kSilence};
  for (const std::string& word : words) {
    // Any pronunciation is as good a guess as another, and each needs some frames to be learnt from.
    const std::vector<Spelling>& choices = spellings[vocabulary.Add(word)];
    const std::vector<int>& chosen = choices[frames % choices.size()].symbols;
    symbols.insert(symbols.end(), chosen.begin(), chosen.end());
  }
  if (!words.empty()) symbols.push_back(Units::kSilence);
  std::vector<int> states = RequiredStates(hmms_, symbols);
  if (std::ssize(states) > frames && !words.empty())
    states = RequiredStates(hmms_, std::span(symbols).subspan(1, symbols.size() - 2));
  if (std::ssize(states) > frames) return {};

  // The first frame t at which t * states / frames reaches i.
  const auto begin = [&](std::int64_t i) {
    return static_cast<int>((i * frames + std::ssize(states) - 1) / std::ssize(states));
  };
  std::vector<TimedState> path;
  path.reserve(states.size());
  for (int i = 0; i < std::ssize(states); ++i) path.push_back({states[i], begin(i), begin(i + 1)});
  return OutputsOf(path, hmms_);
}

}  // namespace senone
