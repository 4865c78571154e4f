#include "language/lexicon.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/random.h"
#include "base/scratch.h"
#include "base/unicode.h"
#include "language/unknown_words.h"

namespace senone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class LexiconFileTest : public InScratchFolder {
 protected:
  static Lexicon Of(std::string_view text) {
    PutFile("lexicon", text);
    return Lexicon("lexicon");
  }

  // `WORD[OUTPUT]@PROBABILITY:PHONES;` for each pronunciation, less what is the default.
  static std::string Meaning(std::string_view text) {
    const Lexicon lexicon = Of(text);
    std::string meaning;
    for (const auto& [word, pronunciations] : lexicon.Words()) {
      for (const auto& [phones, probability, output] : pronunciations) {
        meaning +=
            fmt::format("{}{}{}:{};", word, output ? "[" + *output + "]" : "",
                        probability == 1 ? "" : fmt::format("@{}", probability), fmt::join(phones, " "));
      }
    }
    return meaning;
  }
};

TEST_F(LexiconFileTest, ReadsEachReleaseOfCmudict) {
  EXPECT_EQ(
      Meaning(
          ";;; # CMUdict\r\n;;;\r\n\"QUOTE  K W\r\n#HASH-MARK  HH AE1\r\n(PAREN  P\r\n'N'  N\r\n;SEMI  S\r\n"
          "A  AH0\r\nA(1)  EY1\r\nD\xc9J\xc0  D\r\n"),
      "\"QUOTE:K W;#HASH-MARK:HH AE1;'N':N;(PAREN:P;;SEMI:S;A:AH0;A:EY1;D\xc9J\xc0:D;");
  EXPECT_EQ(Meaning("## Date: 8-11-98\n##\nA  AH0\nA(2)  EY1\nA(3)  AH0\n"), "A:AH0;A:EY1;");
  EXPECT_EQ(Meaning("lyon L IY1 # place, french\nlyon(2) L AY1 #old\n"), "lyon:L IY1;lyon:L AY1;");
  EXPECT_EQ(Meaning("A 1 AH0\nA 2 EY1\n"), "A:AH0;A:EY1;");  // NLTK's.
}

TEST_F(LexiconFileTest, TellsProbabilitiesFromPhones) {
  EXPECT_EQ(Meaning("a 1.0 x\na 0.25 y\nb 1 x\nc 5e-1 x\nd 0,5 x\n"), "a:x;a@0.25:y;b:x;c@0.5:x;d@0.5:x;");
  EXPECT_EQ(Meaning("a 1 x\nb 1 y\n"), "a:x;b:y;");
  EXPECT_EQ(Meaning("a\t0.99\t0.1\t1.2\t0.9\tx y\nb\t1\t0\t1\t1\tx\nc\ty\n"), "a@0.99:x y;b:x;c:y;");
  EXPECT_EQ(Meaning("Öl 2 l\nnan n an\nx 1 t\nnun nan\n"), "nan:n an;nun:nan;x:1 t;Öl:2 l;");
  EXPECT_EQ(Meaning("a 1 2 3\nb 4\n"), "a:1 2 3;b:4;");
  EXPECT_EQ(Meaning("a 0.5 2 l\n"), "a@0.5:2 l;");
}

TEST_F(LexiconFileTest, ReadsHtksOutputSymbolsEscapesAndShortPauses) {
  EXPECT_EQ(
      Meaning(
          "\\'EM [them] 0.5 eh m sp\n\"'TIS\" t sp\nCAF\\303\\211 k r\\ sp\nSENT-END [] sil\n!ENTER []\n"),
      "!ENTER[]:sil;'EM[them]@0.5:eh m;'TIS:t;CAFÉ:k r\\;SENT-END[]:sil;");
  EXPECT_EQ(Meaning("[noise] [noise]\n\"a\" a\nb b\nc c\nwasp w sp\n"),
            "\"a\":a;[noise]:[noise];b:b;c:c;wasp:w sp;");
}

TEST_F(LexiconFileTest, TellsCommentsFromWords) {
  EXPECT_EQ(Meaning("# My words\n#written yesterday\n#\n# go g o\n# g o\ngo g o #1\n"), "#:g o;go:g o;");
}

TEST_F(LexiconFileTest, RefusesWhatItCannotBeSureOf) {
  for (const auto& [text, message] : {std::pair{"one w\ntwo\n", "lexicon: the word 'two' has no phones"},
                                      {"a 0.5\n", "'a' has no phones"},
                                      {";;; nothing\n", "lexicon holds no words"},
                                      {"a -2.3 x\n", "not between 0 and 1"},
                                      {"a x y\nab x # y\n", "phones follow the #"},
                                      {"a\tx\nnew york\tn y\n", "'new york' holds a space"}})
    EXPECT_THAT(ErrorOf([&] { Of(text); }), HasSubstr(message));
}

TEST_F(LexiconFileTest, MatchesAnotherCaseOrNormalFormWhereThatIsUnambiguous) {
  const Lexicon lexicon =
      Of("ДОМ d\nPolish p o\npolish p a\nMay m\nmay m\nSTRASSE s\ncaf\u00e9 k\nCAF\u00c9 c\n");
  const auto match = [&](std::string_view word) {
    return lexicon.Match(word) ? *lexicon.Match(word) : "(none)";
  };
  EXPECT_EQ(match("дом"), "ДОМ");
  EXPECT_EQ(match("polish"), "polish");
  EXPECT_EQ(match("POLISH"), "(none)");
  EXPECT_EQ(match("MAY"), "May");
  EXPECT_EQ(match("Straße"), "STRASSE");
  EXPECT_EQ(match("cafe\u0301"), "caf\u00e9");
  EXPECT_THAT(Of("b y SIL\na x\n").Phones(), ElementsAre("sil", "x", "y"));
}

TEST_F(LexiconFileTest, ItsTextReadsBackWhateverTheWordsAre) {
  const std::vector<std::string> pieces = {"a", "#",   ";",  "(2)", "[",    "]",      "\"",     "'",  "\\",
                                           "1", "0.5", "sp", " ",   "\xff", "\u00a0", "\ufeff", "101"};
  Random random(1);
  const auto text = [&] {
    std::string joined;
    for (auto count = 1 + random() % 3; count > 0; --count) joined += pieces[random() % pieces.size()];
    return joined;
  };
  for (int trial = 0; trial < 2000; ++trial) {
    Lexicon lexicon;
    for (auto words = 1 + random() % 3; words > 0; --words) {
      Lexicon::Pronunciation pronunciation{
          {}, random() % 2 == 0 ? 1 : 1.0F / static_cast<float>(1 + random() % 100000)};
      for (auto phones = 1 + random() % 3; phones > 0; --phones) pronunciation.phones.push_back(text());
      if (random() % 4 == 0) pronunciation.output = random() % 2 == 0 ? "" : text();
      lexicon.Set(text(), {pronunciation});
    }
    ASSERT_TRUE(Of(lexicon.Text()) == lexicon) << lexicon.Text();
  }
}

TEST_F(LexiconFileTest, UnknownWordsAreCountedAndMayNotBeMost) {
  const Lexicon lexicon = Of("GO g\n");
  UnknownWords unknown;
  for (const char* word : {"go", "GO", "Go", "zoo", "ant", "zoo"}) unknown.Match(lexicon, word);
  EXPECT_THAT(unknown.Counts(), ElementsAre(Pair("zoo", 2), Pair("ant", 1)));
  EXPECT_EQ(ErrorOf([&] { unknown.Report("text", "are noise"); }), "(no error)");
  unknown.Match(lexicon, "zoo");
  EXPECT_EQ(ErrorOf([&] { unknown.Report("text", "are noise"); }),
            "text: 4 of 7 words are not in the lexicon; is it the right one? They are 'zoo' (3), 'ant' (1)");
}

TEST(UnicodeTextTest, SplitsWordsAndLetters) {
  EXPECT_THAT(SplitAtSpaces("\u3000a\u00a0à\t\u2009c\u200bd\u2028\xa0"),
              ElementsAre("a", "à", "c", "d", "\xa0"));
  EXPECT_THAT(Letters("e\u0301日\U0001d11e"), ElementsAre("\u00e9", "日", "\U0001d11e"));
  EXPECT_THAT(ErrorOf([] { Letters("caf\xe9"); }), HasSubstr("not valid UTF-8"));
}

}  // namespace
}  // namespace senone
