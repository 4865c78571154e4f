// Inputs that are still being written, or that change, while they are read.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audio/cmvn.h"
#include "base/scratch.h"
#include "io/feature_prefetcher.h"
#include "io/input_files.h"

namespace senone {
namespace {

using testing::HasSubstr;
using ChangingInputTest = InScratchFolder;

// The one thread writes an utterance only when it has had the last, as a producer of features and targets
// must.
TEST_F(ChangingInputTest, ThePrefetcherWaitsForNoMoreThanTheNextEntry) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  const int writer = open("pipe", O_RDWR | O_CLOEXEC);
  {
    TableReader table("ark:pipe");
    FeaturePrefetcher prefetcher(table);
    for (int u = 0; u < 600; ++u) {
      const std::string key = "u" + std::to_string(u), text = key + " [ 1 ]\n";
      ASSERT_EQ(write(writer, text.data(), text.size()), std::ssize(text));
      const FeaturePrefetcher::Entry* entry = prefetcher.Next();
      ASSERT_NE(entry, nullptr);
      ASSERT_EQ(entry->id.key, key);
    }
  }  // It must also let go of a pipe that has not ended.
  close(writer);
}

TEST_F(ChangingInputTest, APipeCannotBeNormalisedAsThatReadsItTwice) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  EXPECT_THAT(ErrorOf([] { NormaliseSpeakers("", "ark:pipe", "ark:out"); }),
              HasSubstr("pipe can be read only once"));
}

TEST_F(ChangingInputTest, AnArchiveThatIsCutBetweenTwoEntriesIsNotTakenForAShorterOne) {
  PutFile("ark", "a [ 1 ]\nb [ 2 ]\n");
  TableReader table("ark:ark");
  std::filesystem::resize_file("ark", 8);
  const auto read_all = [&] {
    for (HostMatrix matrix; table.NextMatrix(matrix);) EXPECT_EQ(table.Key(), "a");
  };
  EXPECT_EQ(ErrorOf(read_all), "ark: the file was truncated while it was being read");
}

TEST_F(ChangingInputTest, AnInputsInodeIsFreeOnceItsNameHasGone) {
  const InputFiles inputs;
  PutFile("input", "");
  const Input input("input");
  std::filesystem::create_hard_link("input", "other");
  const auto check = [] { InputFiles::RefuseAsOutput("other"); };
  EXPECT_THAT(ErrorOf(check), HasSubstr("the output other is also an input, as input"));
  std::filesystem::remove("input");
  EXPECT_EQ(ErrorOf(check), "(no error)");
}

}  // namespace
}  // namespace senone
