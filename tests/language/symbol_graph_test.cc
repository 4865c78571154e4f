// Graphs over symbols, against lists of all their paths; the units that are chosen from them, and their file.
#include "language/symbol_graph.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "base/scratch.h"
#include "language/hmm_graph.h"
#include "language/unit_choice.h"
#include "support/matrices.h"

namespace senone {
namespace {

using Symbols = std::vector<int>;
using WeightedPaths = std::map<Symbols, double>;
using Sentence = std::vector<const SpokenForms*>;

const std::vector<std::string> kFourPhones = {"sil", "a", "b", "c"};

Units WithContexts() { return Units({Topology::kChain, kFourPhones, {{1, 2, Units::kAny}}}); }

// The product of the weights along each path, by its symbols. Every node must have the last phone as its
// context.
void AddPaths(const Units& units, const SymbolGraph& graph, int from, Symbols path, double weight,
              WeightedPaths& paths) {
  for (const SymbolGraph::Arc& arc : graph.arcs) {
    if (arc.from != from) continue;
    if (arc.to == SymbolGraph::kEdge) {
      paths[path] += weight * arc.weight;
      continue;
    }
    EXPECT_EQ(graph.nodes[arc.to].context, path.empty() || units.NumContexts() == 1 ? 0 : path.back());
    Symbols longer = path;
    longer.push_back(graph.nodes[arc.to].symbol);
    AddPaths(units, graph, arc.to, longer, weight * arc.weight, paths);
  }
}

WeightedPaths PathsOf(const Units& units, const SymbolGraph& graph) {
  WeightedPaths paths;
  AddPaths(units, graph, SymbolGraph::kEdge, {}, 1, paths);
  return paths;
}

// What may be said for a sentence, with its probability.
WeightedPaths WaysToSay(const Sentence& words, bool pauses) {
  WeightedPaths ways = {{{}, 1}};
  const auto append = [&](const SpokenForms& forms) {
    WeightedPaths longer;
    for (const auto& [start, probability] : ways) {
      for (const auto& [symbols, share] : forms) {
        Symbols path = start;
        path.insert(path.end(), symbols.begin(), symbols.end());
        longer[path] += probability * share;
      }
    }
    ways = longer;
  };
  const SpokenForms at_edge = {{{0}, 0.8}, {{}, 0.2}}, between = {{{0}, 0.2}, {{}, 0.8}};
  const SpokenForms silence = {{{0}, 1}};
  append(words.empty() ? silence : at_edge);
  for (std::size_t i = 0; i < words.size(); ++i) {
    append(*words[i]);
    if (pauses) append(i + 1 == words.size() ? at_edge : between);
  }
  return ways;
}

int EditDistance(const Symbols& a, const Symbols& b, std::size_t i = 0, std::size_t j = 0) {
  if (i == a.size() || j == b.size()) return static_cast<int>(a.size() - i + b.size() - j);
  if (a[i] == b[j]) return EditDistance(a, b, i + 1, j + 1);
  return 1 + std::min({EditDistance(a, b, i + 1, j), EditDistance(a, b, i, j + 1),
                       EditDistance(a, b, i + 1, j + 1)});
}

class SymbolGraphs : public testing::Test {
 protected:
  Sentence RandomSentence() {
    Sentence words(RandomInt(random_, 0, 3));
    for (const SpokenForms*& word : words) word = &vocabulary_[RandomInt(random_, 0, 3)];
    return words;
  }

  const std::vector<SpokenForms> vocabulary_ = {
      {{{1}}}, {{{1, 2}, 0.75}, {{3}, 0.25}}, {{{2, 2, 3}, 0.5}, {{2, 1}, 0.25}, {{3, 1}, 0.25}}, {{{3, 1}}}};
  Random random_{8};
};

TEST_F(SymbolGraphs, HoldEveryPronunciationWithOptionalSilences) {
  for (const Units& units :
       {WithContexts(), Units({Topology::kChain, kFourPhones}), Units({Topology::kCtc, kFourPhones})}) {
    for (int i = 0; i < 30; ++i) {
      const Sentence words = RandomSentence();
      SymbolGraph graph = TranscriptGraph(units, words);
      // An arc has the probability of all paths through it. As a share of its start's, it can be multiplied.
      std::map<int, double> reached = {{SymbolGraph::kEdge, 1}};
      for (auto& [from, to, weight] : graph.arcs) {
        ASSERT_TRUE(to == SymbolGraph::kEdge || to > from);
        if (to != SymbolGraph::kEdge) reached[to] += weight;
        weight /= reached.at(from);
      }
      const WeightedPaths paths = PathsOf(units, graph),
                          expected = WaysToSay(words, units.PausesBetweenWords());
      ASSERT_EQ(paths.size(), expected.size());
      for (const auto& [path, probability] : expected) EXPECT_NEAR(paths.at(path), probability, 1e-12);
    }
  }
}

TEST_F(SymbolGraphs, FitPhonesWithTheFewestEditsToAnyPath) {
  const Units units = WithContexts();
  for (int i = 0; i < 200; ++i) {
    const Sentence words = RandomSentence();
    Symbols heard(RandomInt(random_, 0, 6));
    for (int& phone : heard) phone = RandomInt(random_, 1, 3);
    int fewest = 100;
    for (const auto& [path, probability] : WaysToSay(words, /*pauses=*/false)) {
      Symbols phones = path;
      std::erase(phones, Units::kSilence);
      fewest = std::min(fewest, EditDistance(phones, heard));
    }
    EXPECT_EQ(EditsToFit(units, TranscriptGraph(units, words), heard), fewest);
  }
}

TEST_F(SymbolGraphs, NeedAFrameForEachStateAndInCtcOneBetweenRepeats) {
  const SpokenForms word = {{{1, 2, 2, 3, 1}, 0.5}, {{2, 2, 2}, 0.5}};
  for (const auto& [topology, frames] :
       {std::pair{Topology::kChain, 6}, {Topology::kThreeStates, 18}, {Topology::kCtc, 11}}) {
    const Units units({topology, kFourPhones});
    EXPECT_EQ(ExpandToStates(units, TranscriptGraph(units, Sentence{&word, &word})).FewestFrames(), frames);
  }
}

TEST_F(SymbolGraphs, AreModelledByTheirExpectedTrigrams) {
  static constexpr int kEnd = -1;
  const Units units = WithContexts();
  std::vector<Sentence> sentences(20);
  SymbolModel model;
  std::map<Symbols, double> counts;  // Of trigrams, and of the histories that something follows.
  const auto each_trigram = [](const Symbols& path, const auto& visit) {
    Symbols padded = {kEnd, Units::kSilence};
    padded.insert(padded.end(), path.begin(), path.end());
    padded.push_back(kEnd);
    for (auto at = padded.begin(); at + 3 <= padded.end(); ++at)
      visit(Symbols(at, at + 2), Symbols(at, at + 3));
  };
  for (Sentence& words : sentences) {
    model.Count(TranscriptGraph(units, words = RandomSentence()));
    for (const auto& way : WaysToSay(words, /*pauses=*/true)) {
      each_trigram(way.first, [&](const Symbols& history, const Symbols& trigram) {
        counts[history] += way.second;
        counts[trigram] += way.second;
      });
    }
  }
  for (const auto& [node, count] : model.NodeCounts())
    EXPECT_NEAR(count, (counts[{node.context, node.symbol}]), 1e-9);

  const SymbolGraph all = model.Graph();
  for (const auto& [from, to, weight] : all.arcs) {
    const Symbols history =
        from == kEnd ? Symbols{kEnd, 0} : Symbols{all.nodes[from].context, all.nodes[from].symbol};
    EXPECT_NEAR(
        weight,
        (counts[{history[0], history[1], to == kEnd ? kEnd : all.nodes[to].symbol}]) / counts[history], 1e-9);
  }

  const SpokenForms& ambiguous = vocabulary_[2];
  SymbolGraph weighed = TranscriptGraph(units, Sentence{&ambiguous});
  model.Weigh(weighed);
  for (const auto& [path, weight] : PathsOf(units, weighed)) {
    double expected = 1;
    each_trigram(path, [&](const Symbols& history, const Symbols& trigram) {
      expected *= counts[trigram] / counts[history];
    });
    EXPECT_NEAR(weight, expected, 1e-9);
  }
}

// Each word is said so many times, as an utterance of its own.
Units UnitsFor(Units::Inventory plain, const std::map<std::vector<std::string>, int>& words) {
  return ChooseUnits(std::move(plain), [&](const Units& units) {
    SymbolModel model;
    for (const auto& [phones, times] : words) {
      const SpokenForms word = {{units.Spell(phones)}};
      for (int i = 0; i < times; ++i) model.Count(TranscriptGraph(units, Sentence{&word}));
    }
    return model;
  });
}

TEST(UnitChoice, GivesOutputsOfTheirOwnOnlyToCommonContexts) {
  const Units units =
      UnitsFor({Topology::kChain, kFourPhones}, {{{"a", "b"}, 1000}, {{"c", "b"}, 3}, {{"b", "b"}, 2}});
  const int b = units.Spell(std::vector<std::string>{"a", "b"})[1];
  const auto first_output = [&](int context) { return units.States(context, b).at(0).enter; };
  EXPECT_GE(first_output(1), 2 * units.NumPhones());
  EXPECT_EQ(first_output(3), 2 * 2);
  EXPECT_EQ(first_output(2), 2 * 2);
  for (int context = 0; context < units.NumContexts(); ++context) {
    for (int symbol = 0; symbol < units.NumSymbols(); ++symbol) {
      const HmmState state = units.States(context, symbol).at(0);
      EXPECT_LT(state.stay, units.NumOutputs());
      EXPECT_EQ(units.PhoneOfOutput(state.enter), units.PhoneOf(symbol));
      EXPECT_EQ(units.PhoneOfOutput(state.stay), units.PhoneOf(symbol));
    }
  }
  EXPECT_THAT(UnitsFor({Topology::kChain, kFourPhones}, {{{"a", "b"}, 3}}).GetInventory().variants,
              testing::IsEmpty());
}

TEST(UnitChoice, TellsALettersPlacesApartButUnderCtcNoContexts) {
  const Units units =
      UnitsFor({Topology::kCtc, kFourPhones, {}, /*letters=*/true}, {{{"a", "a", "a"}, 1000}});
  EXPECT_EQ(units.NumContexts(), 1);
  std::set<int> outputs;
  for (const int symbol : units.Spell(std::vector<std::string>{"a", "a", "a"}))
    outputs.insert(units.States(0, symbol).at(0).enter);
  EXPECT_EQ(outputs.size(), 3U);
  EXPECT_EQ(units.States(0, Units::kSilence).at(0).enter, 0) << "silence must stay the blank";
}

using UnitsFile = InScratchFolder;

TEST_F(UnitsFile, ReadsBackAsItWasWritten) {
  for (const Units::Inventory& inventory : std::vector<Units::Inventory>{
           {Topology::kThreeStates, {"sil"}},
           {Topology::kChain, kFourPhones, {{1, 2, Units::kAny}, {0, 3, 2}}},
           {Topology::kCtc, {"sil", "*", "é", "語", "#"}, {{Units::kAny, 1, 3}}, true}}) {
    PutFile("units", UnitsText(Units(inventory)));
    EXPECT_EQ(ReadUnits("units").GetInventory(), inventory);
  }
  PutFile("units", "\xef\xbb\xbftopology\tchain\r\n\r\nphones sil  a\r\nvariant * 1 1");
  EXPECT_EQ(UnitsText(ReadUnits("units")), "topology chain\nphones sil a\nvariant * 1 1\n");
}

TEST_F(UnitsFile, SaysWhatIsWrong) {
  for (const auto& [text, message] : {std::pair{"", "there are no phones"},
                                      {"topology ring", "unknown topology 'ring'"},
                                      {"phones sil a a", "the phone 'a' occurs twice"},
                                      {"phones sil a\nvariant 2 1 *", "out of range"},
                                      {"phones sil a\nvariant 0 1 4", "out of range"},
                                      {"phones sil a\nvariant 0 1 *\nvariant 0 1 *", "occurs twice"},
                                      {"phones sil a\nvariant 0 1", "cannot read the line"}}) {
    PutFile("units", text);
    EXPECT_THAT(ErrorOf([] { ReadUnits("units"); }),
                testing::AllOf(testing::HasSubstr("units: "), testing::HasSubstr(message)));
  }
}

}  // namespace
}  // namespace senone
