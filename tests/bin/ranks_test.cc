// nnet-train under mpirun. On a GPU, one rank goes through NCCL, and several share the card through MPI.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <tuple>

#include "bin/interrupt.h"
#include "support/device_fixture.h"
#include "support/matrices.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

int Occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class RanksTest : public TrainProgramTest, public testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override {
    TrainProgramTest::SetUp();
    if (!BuiltWithMpi()) GTEST_SKIP() << "this build has no MPI";
    if (OnGpu() && Shell("cuda-gpu-available").status != 0) GTEST_SKIP() << "there is no GPU";
  }

  static bool OnGpu() { return GetParam() == Backend::kGpu; }

  static std::string Command(const std::string& options, const std::string& features = "ark:train.feats") {
    return fmt::format(
        "nnet-train --use-gpu={} --num-threads=1 --precision=fp32 {} {} ark:train.ali proto exp",
        OnGpu() ? "yes" : "no", options, features);
  }

  // With 0 ranks, as a plain process. Returns the log.
  static std::string TrainAnew(int ranks, const std::string& options) {
    std::filesystem::remove_all("exp");
    return Succeeds((ranks > 0 ? Mpirun(ranks) : "") + Command(options)).log;
  }

  // The options must give the ranks' batches, taken together, the frames that one process has in its own.
  static void ExpectLikeOneProcess(std::initializer_list<int> counts, const std::string& options) {
    TrainAnew(0, options);
    const Checkpoint alone = ReadCheckpoint("exp/checkpoint");
    const std::vector<double> losses = CvLosses();
    ASSERT_EQ(alone.BestRecord().epoch, alone.history.back().epoch);
    for (const int ranks : counts) {
      SCOPED_TRACE(fmt::format("{} ranks, {}", ranks, options));
      EXPECT_EQ(Occurrences(TrainAnew(ranks, options + " --sync=allreduce"), "joined by NCCL"),
                OnGpu() && ranks == 1 ? 1 : 0);
      const Checkpoint shared = ReadCheckpoint("exp/checkpoint");
      EXPECT_THAT(CvLosses(), Pointwise(DoubleNear(1e-5), losses));
      EXPECT_NEAR(shared.history.back().train.Loss(), alone.history.back().train.Loss(), 1e-5);
      for (const auto& [name, tensor] : alone.best.tensors)
        EXPECT_TRUE(IsNearInNorm(shared.best.tensors.at(name), tensor, 2e-5)) << name;
    }
  }

  // Each rank is stopped in its own way, one after the other. Returns false if a signal missed its moment.
  static bool InterruptEachRank(const std::string& options) {
    std::filesystem::remove_all("exp");
    for (const auto& [rank, signal, timer] :
         {std::tuple{1, SIGKILL, "--checkpoint-seconds=0"}, {2, SIGTERM, ""}}) {
      const std::string script =
          "sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec " + Command(options + " " + timer) + "'";
      const int status =
          RunUntilItMovesOn(Mpirun(3) + script, [rank = rank, signal = signal](pid_t /*launcher*/) {
            kill(std::stoi(FileBytes(fmt::format("pid{}", rank))), signal);
          });
      if (!WasStoppedInTime(status) || RunPosition::Now().frames == 0) return false;
      EXPECT_EQ(Occurrences(FileBytes("stderr"), "Stopped with a checkpoint"), signal == SIGTERM ? 1 : 0);
    }
    return true;
  }

  void ExpectExactResuming(const std::string& sync) {
    MakeSet("train", 400);
    MakePrototype(kLstm + "\n<Dropout> <InputDim> 12 <OutputDim> 12 <DropoutRate> 0.1");
    const std::string options = sync + " --max-epochs=2 --optimizer=adamw --num-streams=2 --batch-size=5";
    TrainAnew(3, options);
    const std::string model = FileBytes("exp/final.nnet");
    const std::vector<double> losses = CvLosses();
    ASSERT_TRUE(Eventually([&] { return InterruptEachRank(options); }));
    const HostMatrix mean = ReadCheckpoint("exp/checkpoint").within_epoch.tensors.at("state/3.bias.mean");
    EXPECT_EQ(mean(0, 0) == 0, sync != "--sync=allreduce") << "AdamW's mean starts anew in each block";
    EXPECT_THAT(FailureOf(Mpirun(2) + Command(options)),
                AllOf(HasSubstr("on 3 ranks' and is '"), Not(HasSubstr("the data changed"))));
    const std::string announcement = RunPosition::Now().Announcement();
    EXPECT_THAT(Succeeds(Mpirun(3) + Command(options)).log, HasSubstr(announcement));
    EXPECT_TRUE(FileBytes("exp/final.nnet") == model);
    EXPECT_EQ(CvLosses(), losses);
  }
};

TEST_P(RanksTest, AllreduceOnFramesEqualsOneProcess) {
  MakeSet("train", 9);
  MakePrototype(
      "<AffineTransform> <InputDim> 3 <OutputDim> 12 <ParamStddev> 0.5 <MaxNorm> 0.8\n<Tanh> <InputDim> 12 "
      "<OutputDim> 12");
  ExpectLikeOneProcess({1, 2, 4},
                       "--minibatch-size=1000 --max-epochs=4 --learn-rate=0.002 --l2-penalty=0.01");
}

// With a stream for each utterance, update k has chunk k of them all. The ranks run out at different times.
TEST_P(RanksTest, AllreduceOnChunksEqualsOneProcess) {
  MakeSet("train", 7);
  MakePrototype(kLstm);
  const std::string options = "--num-streams=8 --batch-size=3 --max-epochs=2";
  ExpectLikeOneProcess({1, 3}, options + " --learn-rate=0.005 --momentum=0.8");
  ExpectLikeOneProcess({1, 2}, options + " --optimizer=adamw --clip-norm=0.1");
}

// Its gradients go in several parts.
TEST_P(RanksTest, AllreduceOfALargeModelEqualsOneProcess) {
  MakeSet("train", 5);
  std::string hidden;
  for (int in = 3; const int out : {1100, 1000, 1100, 12}) {
    hidden += fmt::format(
        "<AffineTransform> <InputDim> {0} <OutputDim> {1} <ParamStddev> 0.05 <BiasMean> 0 <BiasRange> 1\n"
        "<Tanh> <InputDim> {1} <OutputDim> {1}\n",
        std::exchange(in, out), out);
  }
  MakePrototype(hidden);
  ExpectLikeOneProcess({1, 2},
                       "--batching=chunks --num-streams=5 --batch-size=4 --max-epochs=1 --learn-rate=0.0002");
}

TEST_P(RanksTest, EmptySharesNeitherHangNorLoseFrames) {
  MakeSet("train", 3);
  MakePrototype(kBlstm +
                "\n<SimpleSentenceAveragingComponent> <InputDim> 12 <OutputDim> 12 <GradientBoost> 1");
  const std::string options = "--max-epochs=2 --learn-rate=0.001 --cv-features=ark:train.feats";
  ExpectLikeOneProcess({4}, options);
  const std::vector<EpochRecord> expected = ReadCheckpoint("exp/checkpoint").history;
  TrainAnew(4, options + " --block-frames=4");
  const std::vector<EpochRecord> history = ReadCheckpoint("exp/checkpoint").history;
  EXPECT_NEAR(history[0].cv.Loss(), expected[0].cv.Loss(), 1e-6);
  EXPECT_EQ(history[2].train.totals.weight, expected[2].train.totals.weight);
  EXPECT_EQ(history[2].train.frames, expected[2].train.totals.weight);
  EXPECT_EQ(history[2].cv.frames, expected[2].train.frames);
}

TEST_P(RanksTest, BmufLearnsAndLeavesWhatOneProcessDoes) {
  MakeSet("train", 200, 1);
  MakePrototype(kLstm);
  Succeeds("sed -i 2,3d train.ali");
  const std::string options = "--max-epochs=4 --learn-rate=0.005 --num-streams=2 --batch-size=10";
  TrainAnew(0, options);
  const std::set<std::string> files = FilesIn("exp");
  const std::string counts = FileBytes("exp/ali_train_pdf.counts"),
                    moments = FileBytes("exp/feature_moments");
  for (const auto& [ranks, sync] : {std::pair{1, " --sync=bmuf --block-momentum=0.2"}, {3, ""}}) {
    const std::string log = TrainAnew(ranks, options + sync);
    EXPECT_GT(Accuracy(1), 0.95);
    EXPECT_EQ(FilesIn("exp"), files);
    EXPECT_EQ(FileBytes("exp/ali_train_pdf.counts"), counts);
    EXPECT_EQ(FileBytes("exp/feature_moments"), moments);
    EXPECT_THAT(FileBytes("exp/report.html"), AllOf(HasSubstr("train01"), HasSubstr("train02")));
    for (const char* once :
         {"nnet-train --use-gpu", "train01: skipped", "skipped 2 with no", "train loss", "Wrote exp"})
      EXPECT_EQ(Occurrences(log, once), 1) << once;
  }
}

// With one update in a block, no momentum and no second rank, each step of AdamW has only its own gradient.
TEST_P(RanksTest, AdamWsStepsKeepTheirSizeAcrossBlocks) {
  MakeSet("train", 5);
  MakePrototype(kDnn);
  const std::string options =
      "--optimizer=adamw --schedule=newbob --start-halving-impr=0 --weight-decay=0 --clip-norm=0 "
      "--minibatch-size=1000 "
      "--cv-features=ark:train.feats --sync=bmuf";
  TrainAnew(1, options + " --max-epochs=1");
  const HostMatrix before = ReadCheckpoint("exp/checkpoint").best.tensors.at("3.bias");
  TrainAnew(1, options + " --max-epochs=2");
  // The gradient hardly changes, so g / sqrt(v) is near 1 or -1. A wrong bias correction would halve it or
  // worse.
  const HostMatrix after = ReadCheckpoint("exp/checkpoint").best.tensors.at("3.bias");
  for (int c = 0; c < after.cols; ++c) EXPECT_NEAR(std::abs(after(0, c) - before(0, c)), 0.002, 0.0002);
}

TEST_P(RanksTest, BmufResumesToTheSameBytes) { ExpectExactResuming("--block-frames=50"); }

TEST_P(RanksTest, AllreduceResumesToTheSameBytes) { ExpectExactResuming("--sync=allreduce"); }

TEST_P(RanksTest, ADivergedRankIsNotMerged) {
  MakeSet("train", 40);
  MakeSet("cv", 4);
  MakePrototype("<AffineTransform> <InputDim> 3 <OutputDim> 12 <ParamStddev> 0.5");
  const std::string options =
      "--minibatch-size=8 --max-epochs=1 --cv-features=ark:cv.feats --cv-targets=ark:cv.ali "
      "--utt-weights=ark:weights";
  // The second utterance is rank 1's.
  const auto weigh = [](const char* weight) {
    Succeeds(
        fmt::format("cat train.ali cv.ali | awk '{{ print $1, NR == 2 ? \"{}\" : 1 }}' >weights", weight));
  };
  weigh("3000");
  EXPECT_THAT(TrainAnew(2, options), HasSubstr("Rank 1 diverged"));
  const std::vector<EpochRecord> history = ReadCheckpoint("exp/checkpoint").history;
  EXPECT_EQ(history[1].verdict, Verdict::kDiverged);
  EXPECT_EQ(history.back().verdict, Verdict::kAccepted);

  weigh("1e38");
  EXPECT_THAT(FailureOf("rm -r exp; " + Mpirun(2) + Command(options)), HasSubstr("no model was written"));
  EXPECT_EQ(Occurrences(FileBytes("stderr"), "Rank 1 diverged"),
            Occurrences(FileBytes("stderr"), " diverged\n"));
}

TEST_P(RanksTest, AnErrorOnOneRankStopsAllWithItsMessage) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  EXPECT_THAT(FailureOf("sed -i '2s/ [0-9]/ 7/' train.ali; " + Mpirun(2) + Command("")),
              HasSubstr("rank 1: train.ali, utterance train01: the label 7 is out of range"));
  EXPECT_EQ(Occurrences(FileBytes("stderr"), "ERROR ("), 1);
}

INSTANTIATE_ON(RanksTest, Backend::kCpu, Backend::kGpu);

using SharesTest = RanksTest;

TEST_P(SharesTest, EachEntryOfAScriptIsReadOnceAndFramesAreBalanced) {
  // Every third utterance is long, so dealing them in turn would give one rank all of those.
  std::string script, labels;
  for (int u = 0; u < 300; ++u) {
    const int frames = u % 3 == 0 ? 40 : 2;
    script += fmt::format("u{} echo $OMPI_COMM_WORLD_RANK {} >>reads; cat matrix{} |\n", u, frames, frames);
    labels += fmt::format("u{} {}\n", u, fmt::join(std::vector(frames, 1), " "));
  }
  PutFile("train.scp", script);
  PutFile("train.ali", labels);
  MakePrototype(kDnn);
  Succeeds("for n in 2 40; do (echo [; yes 1 2 3 | head -$n; echo ]) >matrix$n; done");
  Succeeds(Mpirun(3) + Command("--max-epochs=1", "scp:train.scp"));
  std::istringstream reads(FileBytes("reads"));
  std::vector<int> frames_of(3);
  for (int rank = 0, frames = 0; reads >> rank >> frames;) frames_of.at(rank) += frames;
  EXPECT_EQ(frames_of[0] + frames_of[1] + frames_of[2], 100 * (40 + 2 + 2));
  EXPECT_LE(std::ranges::max(frames_of) - std::ranges::min(frames_of), 2 * 40);
}

TEST_P(SharesTest, TargetsInAnotherOrderGiveTheSameModel) {
  MakeSet("train", 30);
  MakePrototype(kDnn);
  TrainAnew(3, "--max-epochs=1");
  const std::string model = FileBytes("exp/final.nnet");
  Succeeds("sort -r -o train.ali train.ali");
  TrainAnew(3, "--max-epochs=1");
  EXPECT_TRUE(FileBytes("exp/final.nnet") == model);
}

TEST_P(SharesTest, BlocksCountOnlyFramesThatAreTrainedOn) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  Succeeds(
      R"(awk '{ for (i = 2; i <= NF; i++) $i = i < 12; $1 = $1 " ["; print $0, "]" }' train.ali >weights)");
  EXPECT_THAT(TrainAnew(2, "--max-epochs=1 --frame-weights=ark:weights --minibatch-size=5 --block-frames=10"),
              HasSubstr("their models 9 times"));
}

TEST_P(SharesTest, WhatTheRanksCannotShareIsRefused) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  const auto in_shell = [](const std::string& command) { return "sh -c '" + command + "'"; };
  Succeeds("cp train.feats feats0; sed s/train05/other/ train.feats >feats1");
  for (const auto& [command, message] :
       {std::pair{Command("", "ark:-"), "standard input can be read only once, but each rank reads it"},
        {Command("", "'ark:cat feats$OMPI_COMM_WORLD_RANK |'"), "the same keys in the same order"},
        {Command("--batching=online --sync=allreduce"), "use --sync=bmuf"},
        {in_shell(Command("--seed=$OMPI_COMM_WORLD_RANK")), "give --sync=none"}}) {
    EXPECT_THAT(FailureOf(Mpirun(2) + command), HasSubstr(message));
  }
  EXPECT_THAT(FailureOf("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 " + Command("")),
              HasSubstr("srun --mpi=pmix"));
}

TEST_P(SharesTest, WithoutSyncEachRankTrainsItsOwnModel) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  const std::string model = Trained("--max-epochs=2");
  Succeeds(Mpirun(2) + "sh -c '" + Command("--max-epochs=2 --sync=none") + "$OMPI_COMM_WORLD_RANK'");
  EXPECT_TRUE(FileBytes("exp0/final.nnet") == model && FileBytes("exp1/final.nnet") == model);
}

TEST_P(SharesTest, APlainRunLoadsNeitherLibrary) {
  MakeSet("train", 4);
  MakePrototype(kDnn);
  EXPECT_THAT(Succeeds("LD_DEBUG=files " + Command("--max-epochs=0 --sync=allreduce")).log,
              AllOf(HasSubstr("libdnnl"), Not(HasSubstr("libmpi")), Not(HasSubstr("libnccl"))));
}

INSTANTIATE_ON(SharesTest, Backend::kCpu);

}  // namespace
}  // namespace senone
