// What programs do to the files that exist: their inputs, their earlier outputs, and all outside their
// folder.
#include <fcntl.h>
#include <unistd.h>

#include "bin/programs.h"

namespace senone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class OutputsTest : public TrainProgramTest {
 protected:
  void SetUp() override {
    TrainProgramTest::SetUp();
    MakeSet("train", 12);
    MakePrototype(kDnn);
    PutFile("transform", "<tanh> 3 3");
    PutFile("matrix", "[ 1 2 3 ]");
    Succeeds("nnet-initialize proto nnet && nnet-forward transform ark:train.feats ark,scp:feats,index");
  }

  static std::string Checksums() {
    return Succeeds("find . -type f ! -name 'std*' ! -name .lock | sort | xargs cksum").out;
  }

  // Three utterances, and then the command, which runs once their outputs have been written.
  static void PutListThatEndsIn(const std::string& command) {
    std::string rows;
    for (int t = 0; t < 9000; ++t) rows += "1 2 3\n";  // Too long to wait for a batch.
    PutFile("long", "[ " + rows + "]");
    PutFile("list", "a matrix\nb matrix\nc long\nd " + command + " |\n");
  }
};

TEST_F(OutputsTest, NoInputIsWrittenOverUnderAnyName) {
  Succeeds(
      "ln -s feats soft && ln feats hard && mkdir exp && cp train.ali exp/report.html && cp matrix a.htk");
  PutFile("config", "--apply-log");
  PutFile("lexicon", "word sil\nother a\n");
  PutFile("one", "a a.htk\n");
  PutFile("two", "a matrix\nb a.htk\n");
  PutFile("places", "a a.htk\nb new\n");
  const std::string
      before = Checksums(),
      one_epoch =
          "nnet-train-perutt --use-gpu=no --feature-transform=transform scp:index ark:train.post nnet ";
  for (const std::string& command : std::vector<std::string>{
           "nnet-forward nnet scp:index ark:feats", "nnet-forward nnet scp:index ark:soft",
           "nnet-forward nnet scp:index ark:hard", "nnet-forward nnet scp:index ark,scp:new,feats",
           "nnet-forward nnet ark:feats ark:nnet", "nnet-forward --config=config nnet ark:feats ark:config",
           "nnet-forward nnet scp:one htk:.", "nnet-forward nnet scp:two scp:places",
           "nnet-copy --format=onnx nnet nnet", "transf-to-nnet matrix matrix",
           "senone-decode lexicon ark:feats lexicon", one_epoch + "feats", one_epoch + "train.post",
           one_epoch + "transform", "nnet-train --use-gpu=no scp:index ark:exp/report.html nnet exp"}) {
    EXPECT_THAT(FailureOf(command), HasSubstr("is also an input")) << command;
    EXPECT_EQ(Checksums(), before) << command;
  }
  EXPECT_THAT(FailureOf("nnet-forward nnet scp:index scp:index"), HasSubstr("into the middle of an archive"));
}

TEST_F(OutputsTest, AModelOrATableMayBeReplacedByItsNewVersion) {
  for (const auto& [command, input] : std::vector<std::pair<std::string, std::string>>{
           {"nnet-copy --binary=false nnet ", "nnet"},
           {"nnet-concat transform nnet ", "nnet"},
           {"nnet-initialize proto ", "proto"},
           {"nnet-set-learnrate --coef=0.5 nnet ", "nnet"},
           {"nnet-train-perutt --use-gpu=no scp:index ark:train.post nnet ", "nnet"},
           {"senone-cmvn ark:feats ark:", "feats"},
           {"nnet-forward nnet ark:feats ark:", "feats"}}) {
    Succeeds(fmt::format("{0}copy && {0}{1}", command, input));
    EXPECT_EQ(FileBytes(input), FileBytes("copy")) << command;
  }
}

TEST_F(OutputsTest, ARunMayStartFromTheTransformInItsDirectory) {
  Succeeds("mkdir exp && cp transform exp/final.feature_transform");
  const std::string command =
      "nnet-train --use-gpu=no --max-epochs=0 --feature-transform=exp/final.feature_transform scp:index "
      "ark:train.ali nnet exp";
  Succeeds(command);
  EXPECT_THAT(Succeeds(command).log, HasSubstr("finished already"));
}

TEST_F(OutputsTest, AKeyLeadsNeitherOutOfItsFolderNorToAnotherFileInTheList) {
  for (const auto& [key, message] :
       std::map<std::string, std::string>{{"a/../../up", "would lead out of the folder"},
                                          {std::string("cut\0x", 5), "expected text"},
                                          {"a=other", "an HTK list cannot name"},
                                          {"..\\up", "an HTK list cannot name"}}) {
    PutFile("list", key + " matrix\n");
    const std::string before = Checksums();
    EXPECT_THAT(FailureOf("nnet-forward nnet scp:list htk,scp:out,out.scp"), HasSubstr(message));
    EXPECT_EQ(Checksums(), before) << key;
  }
  PutFile("list", "/rooted matrix\n$(touch${IFS}ran)| matrix\n");
  Succeeds("nnet-forward nnet scp:list htk:out");
  EXPECT_THAT(FilesIn("out"), testing::IsSupersetOf({"rooted.htk", "$(touch${IFS}ran)|.htk"}));
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

TEST_F(OutputsTest, ATableOfSeveralFilesIsReplacedWholeOrNotAtAll) {
  PutFile("places", "a out/a\nb out/b\nc out/c\nd out/d\n");
  for (const std::string table :
       {"htk:out", "htk,scp:out,out/list", "scp:places", "ark,scp:out/ark,out/scp"}) {
    PutListThatEndsIn("eval \"$LAST\"");
    Succeeds("rm -rf out && mkdir out && LAST='cat matrix' nnet-forward nnet scp:list " + table);
    const std::string before = Checksums(), again = " nnet-forward --apply-log nnet scp:list " + table;
    for (const std::string last : {"LAST=false", "LAST='kill -TERM $PPID'"}) {
      EXPECT_NE(Shell(last + again + " || exit 1").status, 0);
      EXPECT_EQ(Checksums(), before) << last << again;
    }
  }
}

TEST_F(OutputsTest, WhatAKilledProgramLeavesDoesNotPileUp) {
  const int nameless = open(".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
  if (nameless < 0) GTEST_SKIP() << "this file system has no nameless files";
  close(nameless);
  PutListThatEndsIn("eval \"$LAST\"");
  const std::string killed = "mkdir -p out; LAST='kill -KILL $PPID' nnet-forward nnet scp:list ";
  EXPECT_EQ(Succeeds(killed + "ark,scp:out/ark,out/scp; echo $?").out, "137\n");
  EXPECT_THAT(FilesIn("out"), IsEmpty());
  EXPECT_EQ(Succeeds(killed + "htk:out; echo $?").out, "137\n");
  Succeeds("LAST='cat matrix' nnet-forward nnet scp:list htk:out");
  EXPECT_THAT(FilesIn("out"), ElementsAre("a.htk", "b.htk", "c.htk", "d.htk"));
}

TEST_F(OutputsTest, AnEpochIsSafeBeforeItsReportIsWritten) {
  const std::string command =
      "nnet-train --use-gpu=no --num-threads=1 --max-epochs=3 scp:index ark:train.ali nnet ";
  Succeeds(command + "unbroken && mkdir exp && ln -s /dev/full exp/report.html");
  EXPECT_THAT(FailureOf(command + "exp"), HasSubstr("No space left"));
  EXPECT_THAT(Succeeds("rm exp/report.html && " + command + "exp").log,
              HasSubstr("Resuming in epoch 2, after 0"));
  EXPECT_EQ(FileBytes("exp/final.nnet"), FileBytes("unbroken/final.nnet"));
}

TEST_F(OutputsTest, AVanishedInputLeavesTheRunAsItWas) {
  const std::string command =
      "nnet-train --use-gpu=no --num-threads=1 --max-epochs=2 scp:index ark:train.ali nnet exp";
  Succeeds(command + " && mv exp/final.nnet unbroken && mv feats whole");
  const std::string checkpoint = FileBytes("exp/checkpoint");
  EXPECT_THAT(FailureOf(command), HasSubstr("cannot read feats"));
  EXPECT_THAT(FailureOf("head -c 1000 whole >feats && " + command), HasSubstr("truncated"));
  EXPECT_EQ(FileBytes("exp/checkpoint"), checkpoint);
  Succeeds("mv whole feats && " + command);
  EXPECT_EQ(FileBytes("exp/final.nnet"), FileBytes("unbroken"));
}

}  // namespace
}  // namespace senone
