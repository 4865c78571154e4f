#include <unistd.h>

#include <cmath>
#include <csignal>
#include <limits>
#include <optional>

#include "base/atomic_file.h"
#include "base/host_matrix.h"
#include "base/log.h"
#include "base/random.h"
#include "base/scratch.h"
#include "base/text.h"

namespace senone {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(TextTest, ParsesWholeWordsOnly) {
  EXPECT_EQ(Parse<int>("+12"), 12);
  EXPECT_EQ(Parse<int>("-2147483648"), std::numeric_limits<int>::min());
  EXPECT_EQ(Parse<float>("+1.5e-3"), 1.5e-3F);
  EXPECT_EQ(Parse<float>("1e-60"), 0);
  for (const char* text : {"", "+", "+-1", "1 ", " 1", "1,5", "0x10", "1e", "one"}) {
    EXPECT_FALSE(TryParse<int>(text) || TryParse<float>(text)) << text;
  }
  EXPECT_EQ(ErrorOf([] { Parse<int>("1.0"); }), "expected a whole number, found '1.0'");
  EXPECT_FALSE(TryParse<int>("2147483648"));
}

TEST(TextTest, TrimsSplitsAndQuotes) {
  EXPECT_EQ(Trimmed(" \t a b\r\n"), "a b");
  EXPECT_EQ(Trimmed(" \n"), "");
  EXPECT_EQ(LowerCase("<Ä-Net>"), "<Ä-net>");
  EXPECT_THAT(Split(":a::b", ':'), ElementsAre("", "a", "", "b"));
  EXPECT_EQ(Quoted("a\x1b[0mž"), "'a\\x1b[0mž'");
  EXPECT_EQ(Quoted(std::string(100, 'x')), "'" + std::string(60, 'x') + "...'");
}

TEST(ErrorTest, ContextsNestOutermostFirst) {
  const auto inner = [] { WithContext("utt1", [] { Fail("label {}", 7); }); };
  EXPECT_EQ(ErrorOf([&] { WithContext("ali.ark", inner); }), "ali.ark: utt1: label 7");
}

TEST(HostMatrixTest, CutsBlocksAndFindsNonFiniteValues) {
  const HostMatrix matrix{3, 3, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  EXPECT_THAT(matrix.Block(1, 2, 1, 2).values, ElementsAre(5, 6, 8, 9));
  EXPECT_TRUE(AllFinite(std::vector{0.0F, std::numeric_limits<float>::max(), -1e-45F}));
  for (const float bad : {NAN, INFINITY, -INFINITY}) EXPECT_FALSE(AllFinite(std::vector{1.0F, bad, 1.0F}));
}

TEST(RandomTest, SeedUseAndEpochEachChooseTheSequence) {
  const auto first = SeededRandom(1, RandomUse::kBatches, 1)();
  EXPECT_EQ(SeededRandom(1, RandomUse::kBatches, 1)(), first);
  EXPECT_NE(SeededRandom(2, RandomUse::kBatches, 1)(), first);
  EXPECT_NE(SeededRandom(1, RandomUse::kDropout, 1)(), first);
  EXPECT_NE(SeededRandom(1, RandomUse::kBatches, 2)(), first);
}

class AtomicFileTest : public InScratchFolder {
 protected:
  static void WriteNew(const AtomicFile& file) { ASSERT_EQ(write(file.Descriptor(), "new", 3), 3); }
};

TEST_F(AtomicFileTest, ReplacesOnlyAtCommitAndKeepsPermissions) {
  const fs::perms permissions = fs::perms::owner_all | fs::perms::group_read;
  PutFile("model", "old");
  fs::permissions("model", permissions);
  AtomicFile file("model");
  WriteNew(file);
  EXPECT_EQ(FileBytes("model"), "old");
  file.Commit();
  EXPECT_EQ(FileBytes("model"), "new");
  EXPECT_EQ(fs::status("model").permissions(), permissions);
  EXPECT_THAT(FilesIn("."), ElementsAre("model"));
}

TEST_F(AtomicFileTest, LeavesNoTraceWithoutCommit) {
  PutFile("model", "old");
  WriteNew(AtomicFile("model"));
  WriteNew(AtomicFile("other"));
  EXPECT_EQ(FileBytes("model"), "old");
  EXPECT_THAT(FilesIn("."), ElementsAre("model"));
}

TEST_F(AtomicFileTest, LeavesNoTraceAfterASignal) {
  PutFile("model", "old");
  const auto interrupt = [](int signal, void (*inherited)(int)) {
    std::signal(signal, inherited);
    AtomicFile::CleanUpOnSignals();
    for (int i = 0; i < 100; ++i) WriteNew(AtomicFile("earlier"));
    AtomicFile file("model");
    AtomicFile other("other");
    other.SetAside(Durability::kCached);
    WriteNew(file);
    std::raise(signal);
    file.Commit();
  };
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    EXPECT_EXIT(interrupt(signal, SIG_DFL), testing::KilledBySignal(signal), "");
    EXPECT_EQ(FileBytes("model"), "old");
    EXPECT_THAT(FilesIn("."), ElementsAre("model"));
  }
  EXPECT_EXIT((interrupt(SIGHUP, SIG_IGN), _exit(0)), testing::ExitedWithCode(0), "");
  EXPECT_EQ(FileBytes("model"), "new");
}

TEST_F(AtomicFileTest, WritesThroughLinks) {
  fs::create_directory("exp");
  fs::create_symlink("iter9", "exp/final");
  AtomicFile file("exp/final");
  WriteNew(file);
  file.Commit();
  EXPECT_TRUE(fs::is_symlink("exp/final"));
  EXPECT_EQ(FileBytes("exp/iter9"), "new");
}

TEST_F(AtomicFileTest, NamesAPlaceThatCannotBeWritten) {
  fs::create_symlink("loop", "loop");
  for (const std::string name : {"absent/model", "loop"}) {
    EXPECT_THAT(ErrorOf([&] { const AtomicFile file(name); }), HasSubstr("cannot write " + name));
  }
}

}  // namespace
}  // namespace senone
