#include "search/recogniser.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/random.h"
#include "base/scratch.h"
#include "io/table_reader.h"
#include "search/word_errors.h"

namespace senone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Words = std::vector<std::string>;

// NOLINTBEGIN(misc-no-recursion)
// Walks every path through a graph.
struct BruteForce {
  const SearchGraph& graph;
  const HostMatrix& scores;
  std::optional<BestPath> best = {};

  void AtJunction(int junction, const BestPath& path) {
    const bool complete = std::ssize(path.pdfs) == scores.rows && junction == graph.num_junctions - 1;
    if (complete && (!best || path.score > best->score)) best = path;
    for (const SearchGraph::Chain& chain : graph.chains) {
      if (chain.from != junction) continue;
      BestPath longer = path;
      longer.words.push_back(chain.word);
      longer.score -= chain.cost;
      InState(chain, 0, longer);
    }
  }

  void InState(const SearchGraph::Chain& chain, std::size_t state, BestPath path) {
    if (state == chain.pdfs.size()) return AtJunction(chain.to, path);
    for (int t = static_cast<int>(path.pdfs.size()); t < scores.rows; ++t) {
      path.pdfs.push_back(chain.pdfs[state]);
      path.score += scores(t, chain.pdfs[state]);
      InState(chain, state + 1, path);
    }
  }
};

int EditDistance(std::span<const std::string> a, std::span<const std::string> b) {
  if (a.empty() || b.empty()) return static_cast<int>(a.size() + b.size());
  return std::min({EditDistance(a.subspan(1), b) + 1, EditDistance(a, b.subspan(1)) + 1,
                   EditDistance(a.subspan(1), b.subspan(1)) + (a[0] == b[0] ? 0 : 1)});
}
// NOLINTEND(misc-no-recursion)

TEST(ViterbiTest, FindsWhatBruteForceFinds) {
  Random random(1);
  std::uniform_real_distribution<float> real(-3, 3);
  const auto below = [&](int n) { return static_cast<int>(random() % n); };
  int with_path = 0;
  for (int trial = 0; trial < 300; ++trial) {
    SearchGraph graph{.num_junctions = 1 + below(3)};
    int pdfs = 0;  // None is shared, so that no two paths tie.
    for (const char* word : {"a", "b", "c", "d"}) {
      SearchGraph::Chain chain{
          below(graph.num_junctions), below(graph.num_junctions), {}, word, real(random) + 3};
      for (int n = below(3); n >= 0; --n) chain.pdfs.push_back(pdfs++);
      graph.chains.push_back(chain);
    }
    HostMatrix scores = HostMatrix::Zeros(below(7), pdfs);
    for (float& score : scores.values) score = real(random);
    BruteForce oracle{graph, scores};
    oracle.AtJunction(0, {});
    const auto path = Viterbi(graph, scores);
    ASSERT_EQ(path.has_value(), oracle.best.has_value()) << trial;
    if (!path || !oracle.best) continue;
    ++with_path;
    EXPECT_NEAR(path->score, oracle.best->score, 1e-9);
    EXPECT_EQ(path->pdfs, oracle.best->pdfs);
    EXPECT_EQ(path->words, oracle.best->words);
  }
  EXPECT_GT(with_path, 100);
}

class RecogniserTest : public InScratchFolder {
 protected:
  // Silence has the pdfs 0 to 2, x has 3 to 5 and y has 6 to 8.
  static Lexicon SmallLexicon() {
    PutFile("lexicon", "\xef\xbb\xbfyes\ty\r\n\r\n!SIL SIL\r\neither x\r\neither y x \r\n");
    return Lexicon("lexicon");
  }

  static HostMatrix Favouring(const std::vector<int>& pdfs) {
    HostMatrix scores = HostMatrix::Zeros(static_cast<int>(pdfs.size()), 9);
    for (int t = 0; t < scores.rows; ++t) scores(t, pdfs[t]) = 10;
    return scores;
  }

  // What a program prints, with its messages.
  static std::string Printed(const std::string& command) {
    const int status = std::system(fmt::format("'{}'/{} >printed 2>&1", SENONE_BIN_DIR, command).c_str());
    return (status == 0 ? "" : "failed: ") + FileBytes("printed");
  }
};

TEST_F(RecogniserTest, AFlatStartSharesFramesEqually) {
  const Lexicon lexicon = SmallLexicon();
  EXPECT_THAT(FlatStart(lexicon, ThreeStateUnits(lexicon), Words{"yes"}, 9),
              ElementsAre(0, 1, 2, 6, 7, 8, 0, 1, 2));
  EXPECT_THAT(FlatStart(lexicon, ThreeStateUnits(lexicon), Words{"yes"}, 6), ElementsAre(6, 6, 7, 7, 8, 8));
  EXPECT_THAT(FlatStart(lexicon, ThreeStateUnits(lexicon), Words{}, 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(FlatStart(lexicon, ThreeStateUnits(lexicon), Words{"yes"}, 2), IsEmpty());
}

TEST_F(RecogniserTest, AlignmentChoosesPronunciationsAndSilences) {
  const Lexicon lexicon = SmallLexicon();
  for (const std::vector<int>& pdfs :
       {std::vector{3, 4, 4, 5, 6, 7, 8}, {0, 1, 2, 6, 7, 8, 3, 4, 5, 0, 1, 1, 2, 6, 7, 8, 0, 1, 2}}) {
    EXPECT_EQ(Align(lexicon, ThreeStateUnits(lexicon), Words{"either", "yes"}, Favouring(pdfs)), pdfs);
  }
  EXPECT_THAT(Align(lexicon, ThreeStateUnits(lexicon), Words{"yes"}, Favouring({3, 4, 5})),
              ElementsAre(6, 7, 8));
  EXPECT_THAT(Align(lexicon, ThreeStateUnits(lexicon), Words{"yes"}, Favouring({6, 7})), IsEmpty());
  EXPECT_THAT(ErrorOf([&] { Align(lexicon, ThreeStateUnits(lexicon), Words{}, HostMatrix::Zeros(5, 8)); }),
              HasSubstr("has 9 pdfs"));
}

TEST_F(RecogniserTest, TheWordLoopRepeatsWordsAndPaysForEach) {
  const HostMatrix scores = Favouring({3, 4, 5, 3, 4, 5, 0, 1, 2, 6, 7, 8});
  EXPECT_THAT(WordLoop(SmallLexicon(), 1).Decode(scores), ElementsAre("either", "either", "yes"));
  EXPECT_THAT(WordLoop(SmallLexicon(), -1).Decode(Favouring({0, 1, 2})), IsEmpty());
  EXPECT_THAT(WordLoop(SmallLexicon(), 100).Decode(scores), IsEmpty());
}

TEST_F(RecogniserTest, ALexiconNeedsWordsWithPhones) {
  PutFile("bare", "one w ah n\ntwo\n");
  PutFile("empty", "\r\n");
  EXPECT_THAT(ErrorOf([] { Lexicon("bare"); }), HasSubstr("bare: the word 'two' has no phones"));
  EXPECT_THAT(ErrorOf([] { Lexicon("empty"); }), HasSubstr("empty holds no words"));
}

TEST_F(RecogniserTest, TheProgramsAlignAndDecodeTables) {
  SmallLexicon();
  PutFile("scores", "u [ 0 0 0 0 0 0 20 0 0\n 0 0 0 0 0 0 0 20 0\n 0 0 0 0 0 0 0 0 20 ]\n");
  PutFile("text", "u maybe\n");
  EXPECT_THAT(Printed("senone-pdfs lexicon"), HasSubstr("2 sil 2\n3 x 0\n"));
  EXPECT_THAT(Printed("senone-decode lexicon ark:scores -"), HasSubstr("u yes\n"));
  EXPECT_THAT(Printed("senone-align lexicon text ark:scores ark:ali"),
              HasSubstr("utterance u: text: the word 'maybe' is not in lexicon"));
  EXPECT_THAT(
      Printed("senone-align --oov=yes lexicon text ark:scores ark:ali"),
      testing::AllOf(testing::StartsWith("failed"), HasSubstr("1 of 1 words are not in the lexicon")));
  PutFile("text", "u YES\n");
  for (const std::string table : {"ark:ali", "ark,t:ali"}) {
    EXPECT_THAT(Printed("senone-align --oov=either lexicon text ark:scores " + table),
                HasSubstr("Aligned 1 of 1"));
    std::vector<int> pdfs;
    TableReader(table).Next([&](ValueReader& reader) {
      for (const auto& [pdf, mass] : reader.Alignment().targets) pdfs.push_back(pdf);
    });
    EXPECT_THAT(pdfs, ElementsAre(6, 7, 8));
  }
  PutFile("text", "u yes yes\n");
  EXPECT_THAT(Printed("senone-align lexicon text ark:scores ark:ali"),
              testing::AllOf(testing::StartsWith("failed"), HasSubstr("3 frames are too few")));
}

TEST(WordErrorsTest, AreTheEditDistance) {
  Random random(1);
  const auto sentence = [&] {
    Words words(random() % 6);
    for (std::string& word : words) word = std::to_string(random() % 3);
    return words;
  };
  for (int trial = 0; trial < 300; ++trial) {
    const Words reference = sentence(), hypothesis = sentence();
    const WordErrors errors = CountWordErrors(reference, hypothesis);
    EXPECT_EQ(errors.Total(), EditDistance(reference, hypothesis));
    EXPECT_EQ(errors.insertions - errors.deletions, std::ssize(hypothesis) - std::ssize(reference));
  }
}

using WerReportTest = InScratchFolder;

TEST_F(WerReportTest, HasKaldisLines) {
  PutFile("ref", "\xef\xbb\xbfu1 a b c\r\n\r\nu2\ta\r\nu3 a  b\r\nu4\r\n");
  PutFile("hyp", "u4\nu2 a\nu1 a x c d\n");
  PutFile("other", "v a\n");
  EXPECT_EQ(WerReport(TextTable("ref"), TextTable("hyp")),
            "%WER 66.67 [ 4 / 6, 1 ins, 2 del, 1 sub ] [PARTIAL]\n%SER 50.00 [ 2 / 4 ]\n"
            "Scored 4 sentences, 1 not present in hyp.\n");
  EXPECT_THAT(ErrorOf([] { WerReport(TextTable("ref"), TextTable("other")); }),
              HasSubstr("other holds none"));
}

}  // namespace
}  // namespace senone
