#include "search/word_errors.h"

#include <algorithm>
#include <map>
#include <vector>

#include "base/random.h"
#include "base/scratch.h"

namespace senone {
namespace {

int EditDistance(std::span<const std::string> a, std::span<const std::string> b) {
  if (a.empty() || b.empty()) return static_cast<int>(a.size() + b.size());
  return std::min({EditDistance(a.subspan(1), b) + 1, EditDistance(a, b.subspan(1)) + 1,
                   EditDistance(a.subspan(1), b.subspan(1)) + (a[0] == b[0] ? 0 : 1)});
}

TEST(WordErrorsTest, AreTheEditDistance) {
  Random random(1);
  const auto sentence = [&] {
    std::vector<std::string> words(random() % 6);
    for (std::string& word : words) word = std::to_string(random() % 3);
    return words;
  };
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<std::string> reference = sentence(), hypothesis = sentence();
    const WordErrors errors = CountWordErrors(reference, hypothesis);
    EXPECT_EQ(errors.Total(), EditDistance(reference, hypothesis));
    EXPECT_EQ(errors.insertions - errors.deletions, std::ssize(hypothesis) - std::ssize(reference));

    WordErrors listed;
    std::map<std::string, int> surplus;
    for (const std::string& word : reference) ++surplus[word];
    for (const std::string& word : hypothesis) --surplus[word];
    for (const auto& [from, to] : ListWordErrors(reference, hypothesis)) {
      ++(from.empty() ? listed.insertions : to.empty() ? listed.deletions : listed.substitutions);
      --surplus[from];
      ++surplus[to];
    }
    surplus.erase("");
    EXPECT_THAT(surplus, testing::Each(testing::Pair(testing::_, 0)));
    EXPECT_EQ(listed.Total(), errors.Total());
    EXPECT_EQ(listed.substitutions, errors.substitutions);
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
              testing::HasSubstr("other holds none"));
}

TEST_F(WerReportTest, ListsSpeakersAndTheCommonestErrors) {
  PutFile("ref", "u1 a b c\nu2 a b\nu3 c d\nu4 e\n");
  PutFile("hyp", "u1 a x c\nu2 a x\nu3 y d z\nu4\n");
  PutFile("utt2spk", "u1 ann\nu2 ann\nu3 bob\nu4 bob\n");
  PutFile("short", "u1 ann\n");
  const TextTable references("ref"), hypotheses("hyp");
  EXPECT_EQ(SpeakerReport(references, hypotheses, TextTable("utt2spk")),
            "speaker bob 100.00 [ 3 / 3, 1 ins, 1 del, 1 sub ]\nspeaker ann 40.00 [ 2 / 5, 0 ins, 0 del, 2 "
            "sub ]\n");
  EXPECT_EQ(CommonErrorsReport(references, hypotheses, 1), "sub 2 b x\ndel 1 e\nins 1 z\n");
  EXPECT_EQ(ErrorOf([&] { SpeakerReport(references, hypotheses, TextTable("short")); }),
            "short, utterance u2: expected one speaker");
}

}  // namespace
}  // namespace senone
