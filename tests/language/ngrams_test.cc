#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/scratch.h"
#include "language/grammar.h"
#include "language/kneser_ney.h"
#include "language/random_ngrams.h"

namespace senone {
namespace {

using NgramsTest = InScratchFolder;

double ScoreInGrammar(const Grammar& grammar, const PlainNgrams::Sequence& words) {
  double score = grammar.start_score;
  int state = grammar.start;
  for (auto word = words.begin(); word != words.end() && state != Grammar::kNoState;) {
    const auto arcs = grammar.ArcsOf(state);
    const auto arc =
        std::ranges::find(arcs, grammar.vocabulary.Find(*word).value_or(-1), &Grammar::Arc::word);
    const bool backs_off = arc == arcs.end();
    score += backs_off ? grammar.states[state].backoff_score : arc->score;
    state = backs_off ? grammar.states[state].backoff : arc->next;
    if (!backs_off) ++word;
  }
  return state == Grammar::kNoState ? Grammar::kImpossible : score + grammar.states[state].final_score;
}

constexpr std::string_view kSmallArpa =
    "\\data\\\nngram 1=5\nngram "
    "2=2\n\n\\1-grams:\n-99\t<s>\t-0.5\n-1\t</s>\n-2\t<unk>\n-0.5\ta\t-0.25\n-0.75\tb\n\n"
    "\\2-grams:\n-0.125\t<s> a\n-0.25\ta b\n\n\\end\\\n";

std::string SmallArpaWith(std::string_view part, std::string_view replacement) {
  return std::string(kSmallArpa).replace(kSmallArpa.find(part), part.size(), replacement);
}

TEST_F(NgramsTest, TheGrammarGivesTheProbabilitiesOfTheDefinition) {
  Random random(1);
  const PlainNgrams::Sequence words = {"a", "b", "c"};
  for (int trial = 0; trial < 100; ++trial) {
    const PlainNgrams model = PlainNgrams::Draw(random, words, 1 + trial % 5);
    const Grammar grammar = NgramGrammar(NgramsOfArpa(model.Arpa()));
    for (int i = 0; i < 40; ++i) {
      PlainNgrams::Sequence sentence(random() % 9);
      for (std::string& word : sentence) word = words[random() % words.size()];
      ASSERT_NEAR(ScoreInGrammar(grammar, sentence), model.SentenceScore(sentence), 1e-4) << model.Arpa();
    }
  }
}

TEST_F(NgramsTest, FilesAreTakenAsToolsAndPeopleSaveThem) {
  std::string windows = "\xef\xbb\xbf";
  for (const char byte : kSmallArpa)
    windows += byte == '\n' ? " \r\n" : byte == '\t' ? "  " : std::string(1, byte);
  for (const std::string& text :
       {std::string(kSmallArpa), windows,
        "Made by a tool\n\n" + SmallArpaWith("ngram 1=5", "ngram  1=     5"),
        SmallArpaWith("-99\t", "-inf\t"), SmallArpaWith("-99\t", "0\t"),
        SmallArpaWith("-0.75\tb", "-7.5e-1\tb\t0"), SmallArpaWith("2=2", "2=3"),
        SmallArpaWith("2=2", "2=2\nngram 3=0"), SmallArpaWith("\\end\\\n", "\\end\\")}) {
    PutFile("lm", text);
    ASSERT_EQ(std::system("gzip <lm >lm.gz && (head -c 50 lm | gzip && tail -c +51 lm | gzip) >joined"), 0);
    for (const char* name : {"lm", "lm.gz", "joined", "cat lm.gz |"}) {
      const Grammar grammar = ReadLanguageModel(name);
      EXPECT_NEAR(ScoreInGrammar(grammar, {"a", "b"}), -1.375 * std::numbers::ln10, 1e-5) << text;
      EXPECT_NEAR(ScoreInGrammar(grammar, {"b", "a"}), -3 * std::numbers::ln10, 1e-5) << text;
    }
  }
}

TEST_F(NgramsTest, DamageIsRefusedByName) {
  std::string high_order = "\\data\\\n";
  for (int order = 1; order <= 33; ++order) high_order += fmt::format("ngram {}=1\n", order);
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {SmallArpaWith("\\end\\", ""), "truncated"},
           {SmallArpaWith("\\data\\", ""), "no \\data\\ line"},
           {SmallArpaWith("\\end\\", "\\end\\\nmore"), "'more' follows"},
           {SmallArpaWith("a b", "a"), "a 2-gram and perhaps a back-off weight, found '-0.25"},
           {SmallArpaWith("a b", "a b c"), "a 2-gram"},
           {SmallArpaWith("-0.75", "nan"), "a 1-gram"},
           {SmallArpaWith("a b", "<s> a"), "the 2-gram '<s> a' occurs twice"},
           {SmallArpaWith("2=2", "3=2"), "expected 'ngram 2=COUNT'"},
           {SmallArpaWith("2=2", "2=9999999999"), "more than 536870912 n-grams"},
           {SmallArpaWith("\\2-", "\\3-"), "expected \\2-grams:"},
           {"iARPA\n" + std::string(kSmallArpa), "compile-lm"},
           {high_order, "limit of 32"},
           {"\n", "no words"},
           {"\x1f\x8b\x08", "truncated"},
           {"\x1f\x8bnot gzip at all", "cannot unpack"}}) {
    PutFile("lm", text);
    EXPECT_THAT(ErrorOf([] { ReadLanguageModel("lm"); }),
                testing::AllOf(testing::StartsWith("lm: "), testing::HasSubstr(message)));
  }
}

TEST_F(NgramsTest, KneserNeyMatchesAWorkedExample) {
  KneserNey estimator;
  for (const char* sentence : {"a b", "<s> a b </s>", "b"}) estimator.AddSentence(sentence);
  const PlainNgrams model = PlainNgrams::Of(estimator.Estimate(2));
  // a, b and </s> follow 1, 2 and 1 different words, and each count is discounted by half.
  const double a = 0.5 / 4 + 0.5 / 3, b = 1.0 / 4 + 0.5 / 3;
  EXPECT_NEAR(model.Log10({}, "b"), std::log10(b), 1e-6);
  EXPECT_NEAR(model.Log10({"<s>"}, "a"), std::log10(1.0 / 3 + 0.5 * a), 1e-6);
  EXPECT_NEAR(model.Log10({"a"}, "a"), std::log10(0.5 * a), 1e-6);
}

TEST_F(NgramsTest, EstimatesSumToOneAndSurviveAnArpaFile) {
  Random random(1);
  for (const auto& [sentences, longest, size] :
       {std::tuple{1, 1, 1}, {300, 1, 10}, {10, 6, 10}, {200, 9, 300}}) {
    KneserNey estimator;
    for (int s = 0; s < sentences; ++s) {
      std::string sentence;
      for (int n = 1 + random() % longest; n > 0; --n)
        sentence += fmt::format("w{} ", random() % (1 + random() % size));
      estimator.AddSentence(sentence);
    }
    for (int order = 1; order <= 4; ++order) {
      const Ngrams ngrams = estimator.Estimate(order);
      const PlainNgrams model = PlainNgrams::Of(ngrams);
      for (int i = 0; i < 10; ++i) {
        const PlainNgrams::Sequence& history =
            std::next(model.entries.begin(), random() % model.entries.size())->first;
        double sum = 0;
        for (int word = 0; word < ngrams.vocabulary.Size(); ++word)
          sum += std::pow(10, model.Log10(history, std::string(ngrams.vocabulary[word])));
        EXPECT_NEAR(sum, 1, 1e-5);
      }
      Output output("lm");
      WriteArpa(ngrams, output);
      output.Commit();
      EXPECT_EQ(PlainNgrams::Of(NgramsOfArpa(FileBytes("lm"))).entries, model.entries);
    }
  }
}

TEST_F(NgramsTest, PhrasesAreTheLinesOrNothing) {
  PutFile("phrases", "lights on\nlights\nlights on\nfan off now\n");
  const Grammar grammar = ReadPhrases("phrases");
  for (const PlainNgrams::Sequence& words :
       {PlainNgrams::Sequence{}, {"lights"}, {"lights", "on"}, {"fan", "off", "now"}})
    EXPECT_EQ(ScoreInGrammar(grammar, words), 0);
  for (const PlainNgrams::Sequence& words :
       {PlainNgrams::Sequence{"on"}, {"fan", "off"}, {"lights", "lights"}})
    EXPECT_EQ(ScoreInGrammar(grammar, words), Grammar::kImpossible);
}

}  // namespace
}  // namespace senone
