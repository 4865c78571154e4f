#include <fmt/format.h>

#include <vector>

#include "base/scratch.h"
#include "io/table_reader.h"
#include "search/aligner.h"
#include "search/decoder.h"

namespace senone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Words = std::vector<std::string>;

class RecogniserTest : public InScratchFolder {
 protected:
  // Silence has the pdfs 0 to 2, x has 3 to 5 and y has 6 to 8.
  static Lexicon SmallLexicon() {
    PutFile("lexicon", "\xef\xbb\xbfyes\ty\r\n\r\n!SIL SIL\r\neither x\r\neither y x \r\n");
    return Lexicon("lexicon");
  }

  static HostMatrix Favouring(const std::vector<int>& pdfs, int outputs = 9) {
    HostMatrix scores = HostMatrix::Zeros(static_cast<int>(pdfs.size()), outputs);
    for (int t = 0; t < scores.rows; ++t) scores(t, pdfs[t]) = 10;
    return scores;
  }

  static std::vector<int> Aligned(const Words& words, const HostMatrix& scores, bool flat = false) {
    const Lexicon lexicon = SmallLexicon();
    const Units units = ThreeStateUnits(lexicon);
    const Speller speller(units, lexicon);
    const Aligner aligner(speller);
    if (flat) return aligner.FlatStart(words, scores.rows);
    const auto alignment = aligner.Align(words, scores);
    return alignment ? OutputsOf(alignment->path.states, aligner.Hmms()) : std::vector<int>();
  }

  static Words Decoded(const HostMatrix& scores, const DecoderOptions& options,
                       const Lexicon& lexicon = SmallLexicon(),
                       const Units& units = ThreeStateUnits(SmallLexicon())) {
    const Decoder decoder(units, lexicon, options);
    Search search = decoder.NewSearch();
    search.Advance(scores);
    Words words;
    for (const TimedWord& word : decoder.Finish(search).words)
      words.emplace_back(decoder.Graph().Words()[word.word]);
    return words;
  }

  // What a program prints, with its messages.
  static std::string Printed(const std::string& command) {
    const int status = std::system(fmt::format("'{}'/{} >printed 2>&1", SENONE_BIN_DIR, command).c_str());
    return (status == 0 ? "" : "failed: ") + FileBytes("printed");
  }
};

TEST_F(RecogniserTest, AFlatStartSharesFramesEqually) {
  const auto flat = [](const Words& words, int frames) {
    return Aligned(words, HostMatrix::Zeros(frames, 1), true);
  };
  EXPECT_THAT(flat({"yes"}, 9), ElementsAre(0, 1, 2, 6, 7, 8, 0, 1, 2));
  EXPECT_THAT(flat({"yes"}, 6), ElementsAre(6, 6, 7, 7, 8, 8));
  EXPECT_THAT(flat({"yes"}, 7), ElementsAre(6, 6, 6, 7, 7, 8, 8));
  EXPECT_THAT(flat({}, 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(flat({"yes"}, 2), IsEmpty());
}

TEST_F(RecogniserTest, AlignmentChoosesPronunciationsAndSilences) {
  for (const std::vector<int>& pdfs :
       {std::vector{3, 4, 4, 5, 6, 7, 8}, {0, 1, 2, 6, 7, 8, 3, 4, 5, 0, 1, 1, 2, 6, 7, 8, 0, 1, 2}}) {
    EXPECT_EQ(Aligned({"either", "yes"}, Favouring(pdfs)), pdfs);
  }
  EXPECT_THAT(Aligned({"yes"}, Favouring({3, 4, 5})), ElementsAre(6, 7, 8));
  EXPECT_THAT(Aligned({"!SIL"}, Favouring({3, 4, 5})), ElementsAre(0, 1, 2));
  EXPECT_THAT(Aligned({}, Favouring({3, 4, 5})), ElementsAre(0, 1, 2));
  EXPECT_THAT(Aligned({"yes"}, Favouring({6, 7})), IsEmpty());
  EXPECT_THAT(ErrorOf([&] { Aligned({}, HostMatrix::Zeros(5, 8)); }), HasSubstr("have 9 pdfs"));
}

TEST_F(RecogniserTest, ATranscriptOfMoreStatesThanAreKeptIsAligned) {
  Words words;
  std::vector<int> pdfs;
  for (int i = 0; i < 500; ++i) {
    words.emplace_back(i % 3 == 0 ? "yes" : "either");
    for (int state = 0; state < 3; ++state)
      pdfs.insert(pdfs.end(), 1 + (i + state) % 2, (i % 3 == 0 ? 6 : 3) + state);
  }
  EXPECT_EQ(Aligned(words, Favouring(pdfs)), pdfs);
}

TEST_F(RecogniserTest, ATranscriptThatFitsPoorlyIsReported) {
  SmallLexicon();
  const std::string frames = " [ 0 0 0 9 0 0 0 0 0\n 0 0 0 0 9 0 0 0 0\n 0 0 0 0 0 9 0 0 0 ]\n";
  PutFile("scores", "right" + frames + "wrong" + frames);
  PutFile("text", "right either\nwrong yes\n");
  EXPECT_THAT(Printed("senone-align lexicon text ark:scores ark:ali"),
              testing::AllOf(HasSubstr("wrong: the transcript fits the scores poorly"),
                             testing::Not(HasSubstr("right: "))));
}

TEST_F(RecogniserTest, TheWordLoopRepeatsWordsAndPaysForEach) {
  const HostMatrix scores = Favouring({3, 4, 5, 3, 4, 5, 0, 1, 2, 6, 7, 8});
  EXPECT_THAT(Decoded(scores, {.word_penalty = 1}), ElementsAre("either", "either", "yes"));
  EXPECT_THAT(Decoded(Favouring({0, 1, 2}), {.word_penalty = -1}), IsEmpty());
  EXPECT_THAT(Decoded(scores, {.word_penalty = 100}), IsEmpty());
  EXPECT_THAT(Decoded({}, {}), IsEmpty());
}

TEST_F(RecogniserTest, OutputSymbolsStandForTheirWords) {
  Lexicon lexicon;
  lexicon.Set("one", {{.phones = {"x"}, .output = "1"}});
  lexicon.Set("cough", {{.phones = {"y"}, .output = ""}});
  EXPECT_THAT(Decoded(Favouring({6, 7, 8, 3, 4, 5, 6, 7, 8}), {.word_penalty = 1}, lexicon),
              ElementsAre("1"));
}

TEST_F(RecogniserTest, PhrasesAreRecognisedWholeOrNotAtAll) {
  PutFile("phrases", "\xef\xbb\xbfyes either\r\n\r\neither\tyes yes\r\n");
  const DecoderOptions options{.phrases = "phrases", .word_penalty = 20};
  EXPECT_THAT(Decoded(Favouring({6, 7, 8, 3, 4, 5}), options), ElementsAre("yes", "either"));
  EXPECT_THAT(Decoded(Favouring({6, 7, 8, 0, 1, 2}), options), IsEmpty());
  EXPECT_THAT(Decoded(Favouring({6, 7, 8, 3}), {.phrases = "phrases", .beam = 1, .word_penalty = 0}),
              IsEmpty());
  PutFile("phrases", "yes please\n");
  EXPECT_EQ(ErrorOf([&] { Decoded({}, options); }), "phrases: the word 'please' has no entry in the lexicon");
}

TEST_F(RecogniserTest, LettersSpellAnyWordOfTheLanguageModel) {
  PutFile("lm", "no \xc3\xb6n\nnoon x\n");
  const Units units({.topology = Topology::kCtc, .phones = {"sil", "N", "O", "\xc3\x96"}, .letters = true});
  EXPECT_THAT(Decoded(Favouring({0, 1, 2, 2, 0, 3, 1}, 4), {.lm = "lm"}, {}, units),
              ElementsAre("no", "\xc3\xb6n"));
  EXPECT_THAT(Decoded(Favouring({1, 2, 0, 2, 1}, 4), {.lm = "lm"}, {}, units), ElementsAre("noon"));
}

TEST_F(RecogniserTest, TheDecoderTakesUnitsAndALanguageModelAndKeepsTheOrder) {
  PutFile("lexicon", "two x\ntoo x\nme y\n");
  PutFile("units", "topology chain\nphones sil y x\n");
  PutFile("lm", "me too\ntwo\nyou\n");
  std::string scores, expected;
  for (int i = 0; i < 40; ++i) {
    scores += fmt::format("u{} [\n{} 0 0 0 0 30 0\n 0 0 0 0 0 30 ]\n", i, i % 3 == 0 ? "0 0 30 0 0 0\n" : "");
    expected += fmt::format("u{} {}\n", i, i % 3 == 0 ? "me too" : "two");
  }
  PutFile("scores", scores);
  const std::string decode = "senone-decode --units=units --lm=lm --num-threads=3 ";
  EXPECT_THAT(Printed(decode + "lexicon ark:scores hyp"),
              HasSubstr("lm: left out 1 words with no entry in the lexicon, such as 'you'"));
  EXPECT_EQ(FileBytes("hyp"), expected);
  EXPECT_THAT(Printed(decode + "--format=ctm lexicon ark:scores -"), HasSubstr("u0 1 0.030 0.060 too 0.9"));
  PutFile("scores", scores + "narrow [ 1 2 ]\n");
  EXPECT_THAT(Printed(decode + "lexicon ark:scores hyp"),
              HasSubstr("utterance narrow: there are 2 log-likelihoods"));
  PutFile("lexicon", "two t uw\n");
  EXPECT_THAT(Printed(decode + "lexicon ark:scores hyp"),
              HasSubstr("the word 'two': the model has no phone 't'"));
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

}  // namespace
}  // namespace senone
