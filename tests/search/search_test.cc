#include "search/search.h"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <optional>
#include <tuple>

#include "language/random_ngrams.h"

namespace senone {
namespace {

// A small recogniser, with contexts and places in the word for two thirds of the draws.
struct RandomRecogniser {
  RandomRecogniser(Random& random, Topology topology, int order) : units(DrawUnits(random, topology)) {
    const PlainNgrams::Sequence words = {"w", "x", "y", "z"};
    model = PlainNgrams::Draw(random, words, order);
    grammar = NgramGrammar(NgramsOfArpa(model.Arpa()));
    for (const std::string& word : words) {
      for (int n = 1 + random() % 2; n > 0; --n) {
        std::vector<std::string> phones(1 + random() % 3);
        for (std::string& phone : phones) phone = random() % 2 == 0 ? "a" : "b";
        const float score = std::uniform_real_distribution<float>(-1, 0)(random);
        spellings.push_back({grammar.vocabulary.Add(word), units.Spell(phones), score, word});
      }
    }
  }

  static Units DrawUnits(Random& random, Topology topology) {
    Units::Inventory inventory{topology, {"sil", "a", "b"}};
    const bool has_variants = random() % 3 > 0;
    for (int left = Units::kAny; has_variants && left < 3; ++left) {
      for (int phone = 0; phone < 3; ++phone) {
        for (int place = left == Units::kAny ? 0 : Units::kAny; place < 4; ++place) {
          if (random() % 4 == 0) inventory.variants.push_back({left, phone, place});
        }
      }
    }
    return Units(inventory);
  }

  SearchGraph Graph() const { return {HmmTable(units), grammar, spellings}; }

  HostMatrix Scores(Random& random, int frames, float range) const {
    HostMatrix scores = HostMatrix::Zeros(frames, units.NumOutputs());
    for (float& score : scores.values) score = std::uniform_real_distribution<float>(-range, range)(random);
    return scores;
  }

  Units units;
  PlainNgrams model;
  Grammar grammar;
  std::vector<Spelling> spellings;
};

// Walks every path, by the rules in units.h.
struct Exhaustion {
  struct Path {
    std::vector<int> outputs;
    PlainNgrams::Sequence words;
    std::vector<int> word_begins;
    double score = 0;
    int context = Units::kSilence, barred = -1;
    bool has_just_paused = false;
  };

  const RandomRecogniser& recogniser;
  const SearchOptions& options;
  const HostMatrix& scores;
  std::optional<Path> best = {};

  void BetweenWords(Path path) {
    if (std::ssize(path.outputs) == scores.rows) {
      path.score += recogniser.model.SentenceScore(path.words);
      if (!best || path.score > best->score) best = path;
      return;
    }
    for (const Spelling& spelling : recogniser.spellings) {
      Path longer = path;
      longer.has_just_paused = false;
      longer.words.push_back(spelling.text);
      longer.word_begins.push_back(static_cast<int>(path.outputs.size()));
      longer.score += spelling.score - options.word_penalty;
      BeforePhones(spelling.symbols, longer);
    }
    path.score += std::log(options.silence_probability / (1 - options.silence_probability));
    if (path.has_just_paused && !recogniser.units.RepeatsPauses()) return;
    path.has_just_paused = true;
    if (path.outputs.empty() || recogniser.units.PausesBetweenWords())
      BeforePhones(std::vector{Units::kSilence}, path);
  }

  void BeforePhones(std::span<const int> symbols, Path path) {
    if (symbols.empty()) return BetweenWords(path);
    const std::vector<HmmState> states = recogniser.units.States(path.context, symbols[0]);
    path.context = recogniser.units.ContextAfter(symbols[0]);
    if (states[0].enter != path.barred) InState(states, 0, symbols.subspan(1), path);
  }

  void InState(const std::vector<HmmState>& states, std::size_t s, std::span<const int> rest, Path path) {
    path.barred = states[s].exits_to_same ? -1 : states[0].enter;
    for (int output = states[s].enter; std::ssize(path.outputs) < scores.rows; output = states[s].stay) {
      path.score += options.acoustic_scale * scores(static_cast<int>(path.outputs.size()), output);
      path.outputs.push_back(output);
      if (states[s].exits) BeforePhones(rest, path);
      if (s + 1 < states.size()) InState(states, s + 1, rest, path);
    }
  }
};

class SearchTest : public testing::TestWithParam<Topology> {};

TEST_P(SearchTest, FindsWhatAnExhaustiveSearchFinds) {
  Random random(1);
  int num_words = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const RandomRecogniser recogniser(random, GetParam(), 1 + trial % 4);
    const SearchOptions options{.acoustic_scale = 0.7F,
                                .word_penalty = trial % 3 - 1.0F,
                                .silence_probability = 0.3F,
                                .trace_states = trial % 5 > 0};
    const HostMatrix scores =
        recogniser.Scores(random, random() % (GetParam() == Topology::kThreeStates ? 13 : 6), 9);
    Exhaustion oracle{recogniser, options, scores};
    oracle.BetweenWords({});

    const SearchGraph graph = recogniser.Graph();
    Search search(graph, options);
    search.Advance(scores);
    const SearchResult result = search.Finish();
    ASSERT_EQ(result.is_complete, oracle.best.has_value()) << trial;
    if (!oracle.best) continue;
    ASSERT_NEAR(result.score, oracle.best->score, 1e-4) << trial;
    PlainNgrams::Sequence words;
    for (const TimedWord& word : result.hypothesis.words) words.emplace_back(graph.Words()[word.word]);
    EXPECT_EQ(words, oracle.best->words) << trial;
    num_words += static_cast<int>(words.size());
    if (!options.trace_states) continue;
    EXPECT_EQ(OutputsOf(result.hypothesis.states, graph.Hmms()), oracle.best->outputs) << trial;
    for (std::size_t i = 0; i < words.size(); ++i)
      EXPECT_EQ(result.hypothesis.words[i].begin, oracle.best->word_begins.at(i)) << trial;
  }
  EXPECT_GT(num_words, 50);
}

auto WordsAndTimes(const std::vector<TimedWord>& words) {
  std::vector<std::tuple<int, int, int, float>> all;
  all.reserve(words.size());
  for (const auto& [word, begin, end, confidence] : words) all.emplace_back(word, begin, end, confidence);
  return all;
}

TEST_P(SearchTest, WordsSettleAndMemoryStaysConstant) {
  Random random(2);
  const RandomRecogniser recogniser(random, GetParam(), 3);
  const SearchGraph graph = recogniser.Graph();
  HostMatrix scores = recogniser.Scores(random, 6000, 5);
  for (int t = 2000; t < 4000; ++t) {  // A long pause.
    for (int output = 0; output < scores.cols; ++output)
      scores(t, output) += recogniser.units.PhoneOfOutput(output) == 0 ? 30 : 0;
  }
  Search search(graph, {.beam = 25, .max_active = 100});
  search.Advance(scores);
  const SearchResult whole = search.Finish();

  std::vector<TimedWord> words;
  for (int t = 0; t < scores.rows; ++t) {
    search.Advance(scores.Row(t));
    std::ranges::copy(search.TakeSettled().words, std::back_inserter(words));
    ASSERT_LE(search.NumActive(), 100);
    ASSERT_LT(search.NumBackPointers(), 1500) << t;
    ASSERT_LT(search.Unsettled().words.size(), 50) << t;
  }
  EXPECT_GT(words.size(), 200);
  std::ranges::copy(search.Finish().hypothesis.words, std::back_inserter(words));
  EXPECT_EQ(WordsAndTimes(words), WordsAndTimes(whole.hypothesis.words));
}

TEST_P(SearchTest, ABeamKeepsTheBestPathAndItsStatesAddUp) {
  Random random(3);
  for (int trial = 0; trial < 10; ++trial) {
    RandomRecogniser recogniser(random, GetParam(), 3);
    for (Spelling& spelling : recogniser.spellings) spelling.score = 0;
    const SearchGraph graph = recogniser.Graph();
    const HostMatrix scores = recogniser.Scores(random, 200, 3);
    Search exact(graph, {}), pruned(graph, {.beam = 25, .trace_states = true});
    exact.Advance(scores);
    pruned.Advance(scores);
    const SearchResult result = pruned.Finish();
    EXPECT_NEAR(result.score, exact.Finish().score, 1e-3);

    PlainNgrams::Sequence words;
    for (const TimedWord& word : result.hypothesis.words) words.emplace_back(graph.Words()[word.word]);
    double score = recogniser.model.SentenceScore(words);
    for (int t = 0; const int output : OutputsOf(result.hypothesis.states, graph.Hmms()))
      score += scores(t++, output);
    EXPECT_NEAR(result.score, score, 1e-3);
  }
}

INSTANTIATE_TEST_SUITE_P(Topologies, SearchTest,
                         testing::Values(Topology::kThreeStates, Topology::kChain, Topology::kCtc));

TEST(SearchResultTest, HasTimesWithoutBlanksAndConfidencesFromRivals) {
  const Units units({Topology::kCtc, {"sil", "a", "b", "c"}});
  const SearchGraph graph(HmmTable(units), WordLoop(std::vector<std::string>{"A", "B", "CA"}),
                          {{0, {1}, 0, "A"}, {1, {2}, 0, "B"}, {2, {3, 1}, 0, "CA"}});
  const std::vector<int> outputs = {0, 1, 0, 0, 3, 3, 0, 1, 0, 0};
  HostMatrix scores = HostMatrix::Zeros(10, 4);
  for (int t = 0; t < scores.rows; ++t) scores(t, outputs[t]) = 20;
  scores(1, 2) = 19;
  Search search(graph, {.trace_states = true});
  search.Advance(scores);
  const Hypothesis found = search.Finish().hypothesis;
  using testing::FieldsAre, testing::FloatNear;
  EXPECT_THAT(found.words,
              testing::ElementsAre(FieldsAre(0, 1, 2, FloatNear(1 / (1 + std::exp(-1.0F)), 1e-5)),
                                   FieldsAre(2, 4, 8, FloatNear(1, 1e-5))));
  EXPECT_EQ(PhonesOf(found.states, graph.Hmms()),
            (std::vector<TimedPhone>{{0, 0, 1}, {1, 1, 2}, {3, 4, 6}, {1, 7, 8}}));
}

}  // namespace
}  // namespace senone
