#include "search/transcript.h"

#include <gmock/gmock.h>

namespace senone {
namespace {

Transcript AwkwardTranscript() {
  return {
      "007", 3700, {{"1e3", 0.03, 0.5, 0.25}, {"\"a\\", 0.5, 1}, {"<b>", 3661, 3661.25}}, {{"x", 0, 3700}}};
}

TEST(TranscriptTest, LinesKeepWordsAndKeysAsText) {
  EXPECT_EQ(FormatTranscript(AwkwardTranscript(), TranscriptFormat::kText), "007 1e3 \"a\\ <b>\n");
  EXPECT_EQ(
      FormatTranscript(AwkwardTranscript(), TranscriptFormat::kCtm),
      "007 1 0.030 0.470 1e3 0.2500\n007 1 0.500 0.500 \"a\\ 1.0000\n007 1 3661.000 0.250 <b> 1.0000\n");
  EXPECT_THAT(
      FormatTranscript(AwkwardTranscript(), TranscriptFormat::kJson),
      testing::StartsWith(
          R"({"key":"007","text":"1e3 \"a\\ <b>","words":[{"word":"1e3","start":0.03,"end":0.5,"confidence":0.25},)"));
  EXPECT_EQ(FormatTranscript({"\xff"}, TranscriptFormat::kJson),
            "{\"key\":\"\ufffd\",\"text\":\"\",\"words\":[]}\n");
}

TEST(TranscriptTest, SubtitlesBreakAtPausesAndLongLinesAndHaveNoMarkup) {
  EXPECT_EQ(
      FormatTranscript(AwkwardTranscript(), TranscriptFormat::kSrt),
      "1\n00:00:00,030 --> 00:00:01,000\n1e3 \"a\\\u2060\n\n2\n01:01:01,000 --> 01:01:01,250\n<\u2060b>\n\n");
  const std::string word(30, 'a');
  EXPECT_THAT(FormatTranscript({"u", 2, {{word, 0, 1}, {word, 1, 2}}}, TranscriptFormat::kSrt),
              testing::HasSubstr("\n2\n00:00:01,000"));
}

TEST(TranscriptTest, ATextGridsTiersCoverAllOfTheTime) {
  const std::string grid = FormatTranscript(AwkwardTranscript(), TranscriptFormat::kTextGrid);
  for (const char* part :
       {"tiers? <exists>\nsize = 2\n", "intervals: size = 6\n", "text = \"\"\"a\\\"\n", "name = \"phones\"",
        "xmin = 3661.25\n            xmax = 3700\n            text = \"\"\n"})
    EXPECT_THAT(grid, testing::HasSubstr(part));
}

}  // namespace
}  // namespace senone
