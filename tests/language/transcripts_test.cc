#include "language/transcripts.h"

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/scratch.h"

namespace senone {
namespace {

class TranscriptFiles : public InScratchFolder {
 protected:
  static Transcripts Of(std::string_view text, std::string_view lexicon = "",
                        Topology topology = Topology::kChain, const std::optional<Units>& trained = {}) {
    PutFile("text", text);
    PutFile("lexicon", lexicon);
    return {std::vector<std::string>{"text"}, lexicon.empty() ? Lexicon() : Lexicon("lexicon"), topology,
            trained};
  }

  static int Edits(const Transcripts& transcripts, const std::string& key,
                   const std::vector<std::string>& heard) {
    std::vector<int> phones;
    phones.reserve(heard.size());
    for (const std::string& name : heard)
      phones.push_back(transcripts.GetUnits().FindPhone(name).value_or(-1));
    return transcripts.EditsFrom(key, phones);
  }

  static constexpr std::string_view kWords = "ONE w ah n\nTWO t uw\nTWO t ah\nUNSAID z\n";
};

TEST_F(TranscriptFiles, AllowEveryPronunciationAndTrainUnknownWordsAsNoise) {
  const Transcripts transcripts = Of("a ONE TWO\nb two THREE ONE\nc\n", kWords);
  EXPECT_THAT(transcripts.GetUnits().GetInventory().phones,
              testing::ElementsAre("sil", "ah", "n", "t", "uw", "w", "z", "spn"));
  EXPECT_EQ(Edits(transcripts, "a", {"w", "ah", "n", "t", "uw"}), 0);
  EXPECT_EQ(Edits(transcripts, "a", {"w", "ah", "n", "t", "ah"}), 0);
  EXPECT_EQ(Edits(transcripts, "a", {"w", "n", "t", "z"}), 2);
  EXPECT_EQ(Edits(transcripts, "b", {"t", "uw", "spn", "w", "ah", "n"}), 0);
  EXPECT_EQ(transcripts.NumeratorOf("b").fewest_frames, 6);
  EXPECT_EQ(transcripts.NumeratorOf("c").fewest_frames, 1);
  EXPECT_FALSE(transcripts.Has("d"));
  EXPECT_EQ(transcripts.TrainingSentences("?"),
            (std::vector<std::vector<std::string>>{{"ONE", "TWO"}, {"TWO", "?", "ONE"}, {}}));
}

TEST_F(TranscriptFiles, AreSpeltInLettersOfAnyScript) {
  // The second "é" is a letter and an accent.
  const Transcripts transcripts =
      Of("fr Été e\xcc\x81t\nru Да\nzh 你好　好\ntags <unk> [noise] <\n", "", Topology::kCtc);
  EXPECT_TRUE(transcripts.GetUnits().GetInventory().letters);
  EXPECT_THAT(transcripts.GetUnits().GetInventory().phones,
              testing::UnorderedElementsAre("sil", "spn", "é", "t", "д", "а", "你", "好", "<"));
  EXPECT_EQ(Edits(transcripts, "fr", {"é", "t", "é", "é", "t"}), 0);
  EXPECT_EQ(Edits(transcripts, "ru", {"д", "а"}), 0);
  EXPECT_EQ(Edits(transcripts, "zh", {"你", "好", "好"}), 0);
  EXPECT_EQ(Edits(transcripts, "tags", {"spn", "spn", "<"}), 0);
  EXPECT_THAT(transcripts.Denominator(0.1), testing::IsEmpty());
}

TEST_F(TranscriptFiles, GiveTheSameGraphsHoweverTheyWereSaved) {
  for (const std::string_view lexicon : {kWords, std::string_view()}) {
    const Transcripts clean = Of("a ONE TWO\nb TWO\n", lexicon);
    for (const char* text : {"\xef\xbb\xbf"
                             "a ONE TWO\r\nb TWO\r\n",
                             "\nb\tTWO \n\n a  ONE\xc2\xa0TWO", "a one Two\rb two\r"}) {
      const Transcripts untidy = Of(text, lexicon);
      EXPECT_EQ(untidy.GetUnits().GetInventory(), clean.GetUnits().GetInventory()) << text;
      EXPECT_EQ(untidy.NumeratorOf("a").graph, clean.NumeratorOf("a").graph) << text;
      EXPECT_EQ(untidy.Denominator(0.1), clean.Denominator(0.1)) << text;
    }
  }
}

TEST_F(TranscriptFiles, KeepTrainedUnitsOnlyIfTheySuit) {
  const Units trained({Topology::kChain, {"sil", "spn", "x", "b", "a"}, {{4, 3, Units::kAny}}});
  const auto keeps = [&](std::string_view lexicon, Topology topology) {
    return Of("u ab", lexicon, topology, trained).GetUnits().GetInventory() == trained.GetInventory();
  };
  EXPECT_TRUE(keeps("ab a b", Topology::kChain));
  EXPECT_FALSE(keeps("ab a c", Topology::kChain));
  EXPECT_FALSE(keeps("ab a b", Topology::kCtc));
  EXPECT_FALSE(keeps("", Topology::kChain));
}

TEST_F(TranscriptFiles, SayWhatIsWrong) {
  using testing::AllOf;
  using testing::HasSubstr;
  EXPECT_THAT(ErrorOf([] { Of("a\nb\n"); }), HasSubstr("text holds no words"));
  EXPECT_THAT(ErrorOf([] { Of("u7 x\nu7 y\n"); }), AllOf(HasSubstr("text"), HasSubstr("u7")));
  EXPECT_THAT(ErrorOf([] { Of("u7 caf\xe9\n"); }),
              AllOf(HasSubstr("text"), HasSubstr("u7"), HasSubstr("UTF-8")));
  EXPECT_THAT(ErrorOf([] { Of("u7 UN DEUX ONE\n", kWords); }),
              AllOf(HasSubstr("2 of 3 words are not in the lexicon"), HasSubstr("DEUX")));
  PutFile("first", "u7 x\n");
  PutFile("second", "u7 y\n");
  EXPECT_THAT(
      ErrorOf([] { Transcripts(std::vector<std::string>{"first", "second"}, {}, Topology::kCtc, {}); }),
      AllOf(HasSubstr("second"), HasSubstr("u7"), HasSubstr("other words")));
}

}  // namespace
}  // namespace senone
