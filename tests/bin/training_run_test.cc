// A run of nnet-train as a whole: stopping and resuming, refusals, streaming, divergence and reports.
#include <fmt/format.h>

#include <cmath>
#include <csignal>
#include <tuple>
#include <utility>

#include "bin/interrupt.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using TrainingRunTest = TrainProgramTest;

std::string TrainCommand(const std::string& options, const std::string& model = "proto") {
  return fmt::format("nnet-train --use-gpu=no --num-threads=1 {} ark:train.feats ark:train.ali {} exp",
                     options, model);
}

std::map<std::string, std::string> RunFiles() {
  std::map<std::string, std::string> files;
  for (const std::string& name : FilesIn("exp")) files[name] = FileBytes("exp/" + name);
  return files;
}

bool Interrupt(const std::string& command, int signal) {
  const int status = RunUntilItMovesOn("exec " + command, [&](pid_t child) { kill(child, signal); });
  EXPECT_TRUE(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == signal)) << FileBytes("stderr");
  return WasStoppedInTime(status);
}

// Stops a new run in every way, one after another. Returns false if a signal missed its moment.
bool InterruptInEveryWay(const std::string& options) {
  std::filesystem::remove_all("exp");
  std::string announcement;
  for (const auto& [signal, timer] :
       {std::pair{SIGKILL, true}, {SIGINT, false}, {SIGKILL, true}, {SIGTERM, false}, {SIGKILL, false}}) {
    if (!Interrupt(TrainCommand(options + (timer ? " --checkpoint-seconds=0" : "")), signal)) return false;
    const std::string log = FileBytes("stderr");
    EXPECT_THAT(log, HasSubstr(announcement));
    EXPECT_EQ(log.contains("Stopped with a checkpoint"), signal != SIGKILL) << log;
    const RunPosition position = RunPosition::Now();
    if ((timer || signal != SIGKILL) && position.frames == 0) return false;
    announcement = position.Announcement();
  }
  return true;
}

struct ResumeCase {
  std::string name, hidden, options;

  friend void PrintTo(const ResumeCase& resume_case, std::ostream* out) { *out << resume_case.name; }
};

class ResumeTest : public TrainProgramTest, public testing::WithParamInterface<ResumeCase> {};

TEST_P(ResumeTest, EndsWithTheBytesOfAnUnbrokenRun) {
  MakeSet("train", 200);
  MakePrototype(GetParam().hidden + "\n<Dropout> <InputDim> 12 <OutputDim> 12 <DropoutRate> 0.1");
  const std::string options = GetParam().options +
                              " --max-epochs=7 --start-halving-impr=0 --minibatch-size=4 "
                              "--randomizer-size=300 --num-streams=2 --batch-size=5";
  Succeeds(TrainCommand(options));
  const std::string model = FileBytes("exp/final.nnet");
  const std::vector<double> losses = CvLosses();
  const std::set<std::string> files = FilesIn("exp");

  ASSERT_TRUE(Eventually([&] { return InterruptInEveryWay(options); }));
  EXPECT_THAT(FilesIn("exp"), Not(Contains("final.nnet")));
  const std::string announcement = RunPosition::Now().Announcement();
  EXPECT_THAT(Succeeds(TrainCommand(options)).log, HasSubstr(announcement));
  EXPECT_TRUE(FileBytes("exp/final.nnet") == model);
  EXPECT_EQ(CvLosses(), losses);
  EXPECT_EQ(FilesIn("exp"), files);
}

const std::string kWithMomentum = "--optimizer=sgd --momentum=0.9 --learn-rate=0.001";
const std::string kWithAdamW = "--optimizer=adamw --dropout-schedule=0,0.3@0.5,0.1";

INSTANTIATE_TEST_SUITE_P(
    Runs, ResumeTest,
    testing::Values(ResumeCase{"FramesSgd", kDnn, kWithMomentum}, ResumeCase{"FramesAdamW", kDnn, kWithAdamW},
                    ResumeCase{"FramesStreamed", kDnn, kWithAdamW + " --memory-limit=64K"},
                    ResumeCase{"ChunksSgd", kRecurrent, kWithMomentum},
                    ResumeCase{"ChunksAdamW", kLstm, kWithAdamW},
                    ResumeCase{"UtterancesSgd", kBlstm, kWithMomentum},
                    ResumeCase{"UtterancesAdamW", kBlstm, kWithAdamW}),
    testing::PrintToStringParamName());

class UnfinishedRunTest : public TrainProgramTest {
 protected:
  void SetUp() override {
    TrainProgramTest::SetUp();
    MakeSet("train", 40);
    MakePrototype(kDropoutDnn);
    ASSERT_TRUE(Eventually([] {
      std::filesystem::remove_all("exp");
      return Interrupt(Command("--checkpoint-seconds=0"), SIGTERM);
    }));
  }

  static std::string Command(const std::string& more = "") {
    return TrainCommand("--max-epochs=3 --minibatch-size=8 " + more);
  }

  static void ExpectRefusal(const std::string& command, const std::string& message) {
    const auto before = RunFiles();
    EXPECT_THAT(FailureOf(command), HasSubstr(message));
    EXPECT_TRUE(RunFiles() == before) << command;
  }
};

TEST_F(UnfinishedRunTest, ChangedOptionsAreRefusedByName) {
  PutFile("transform", "<window> 3 3 v 3 1 2 3");
  for (const auto& [option, message] : {std::pair{"--learn-rate=0.5", "and is '0.5'"},
                                        {"--seed=1", "--seed was '777' and is '1'"},
                                        {"--optimizer=adamw", "--optimizer was 'sgd' and is 'adamw'"},
                                        {"--batching=chunks", "--batching was 'frames' and is 'chunks'"},
                                        {"--memory-limit=64K", "--memory-limit"},
                                        {"--feature-transform=transform", "the feature transform changed"}}) {
    ExpectRefusal(Command(option), message);
  }
  EXPECT_THAT(Succeeds(Command("--verbose=1 --memory-limit=1G")).log, HasSubstr("Resuming in epoch"));
}

TEST_F(UnfinishedRunTest, ChangedDataOrAChangedModelIsRefused) {
  for (const auto& [file, edit, message] : {std::tuple{"train.feats", "2s/[^ ]*/7/", "the data changed"},
                                            {"train.ali", "1y/12/21/", "the data changed"},
                                            {"train.ali", "1d", "the data changed"},
                                            {"proto", "s/Sigmoid/Tanh/", "the initial model changed"}}) {
    ExpectRefusal(fmt::format("sed -i.old '{}' {} && {}", edit, file, Command()), message);
    std::filesystem::rename(std::string(file) + ".old", file);
  }
  EXPECT_THAT(Succeeds(Command()).log, HasSubstr("Resuming in epoch"));
}

TEST_F(UnfinishedRunTest, ASecondRunInTheDirectoryIsRefused) {
  ExpectRefusal("flock --close exp/.lock " + Command(), "another nnet-train is running in exp");
}

TEST_F(UnfinishedRunTest, AModelFromElsewhereIsNotTakenForTheResult) {
  PutFile("exp/final.nnet", "<softmax> 3 3");
  ExpectRefusal(Command(), "exp/final.nnet is not from this run");
}

TEST_F(UnfinishedRunTest, ACheckpointThatCannotBeReadIsRefusedByName) {
  const std::string whole = FileBytes("exp/checkpoint"), mark = kBinaryMark + "<SenoneCheckpoint> ";
  ASSERT_THAT(whole, StartsWith(mark + SizedBytes(1)));
  std::string flipped = whole;
  flipped[whole.size() - 40] ^= 1;
  const std::string later = mark + SizedBytes(2) + whole.substr((mark + SizedBytes(1)).size());
  for (const auto& [bytes, reason] : {std::pair{flipped, "its checksum is wrong"},
                                      {whole.substr(0, whole.size() / 2), "the data ends too early"},
                                      {"", "it is not a checkpoint"},
                                      {later, "it has version 2"}}) {
    PutFile("exp/checkpoint", bytes);
    ExpectRefusal(Command(), std::string("exp/checkpoint (remove it to start anew): ") + reason);
  }
}

TEST_F(UnfinishedRunTest, ResumingRemovesOnlyTheRunsOwnPartialFiles) {
  for (const char* name : {"checkpoint", "report.html", "final.nnet", "scores"})
    PutFile(fmt::format("exp/.senone-{}-1f.partial", name), "");
  Succeeds(Command());
  EXPECT_EQ(Succeeds("ls -A exp | grep partial").out, ".senone-scores-1f.partial\n");
}

TEST_F(TrainingRunTest, RepeatingAFinishedRunChangesNothingButRestoresALostModel) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  const std::string command = TrainCommand("--max-epochs=2");
  Succeeds(command);
  const auto files = RunFiles();
  EXPECT_THAT(Succeeds(command).log, HasSubstr("finished already"));
  EXPECT_TRUE(RunFiles() == files);
  Succeeds("rm exp/final.nnet && " + command);
  EXPECT_TRUE(RunFiles() == files);
}

TEST_F(TrainingRunTest, RefusesWhatItWouldWaitOnOrIgnore) {
  MakeSet("train", 4);
  MakePrototype(kDnn);
  Succeeds("mkfifo once");
  EXPECT_THAT(FailureOf("nnet-train --cv-features=ark:absent ark:absent ark:once proto exp"),
              HasSubstr("once can be read only once"));
  EXPECT_THAT(FailureOf(TrainCommand("--cv-features=ark:absent --utt-weights=ark:-")),
              HasSubstr("standard input can be read only once"));
  EXPECT_THAT(FailureOf(TrainCommand("--bptt=4")), HasSubstr("--bptt is for --batching=online"));
}

TEST_F(TrainingRunTest, APrototypeThatPassesForAModelRunsNoCommand) {
  MakeSet("train", 5);
  MakePrototype(kDnn);
  PutFile("inner",
          "<ParallelComponent> <InputDim> 3 <OutputDim> 3 <NestedNnetProto> tee<proto>ran;cat<ran| "
          "</NestedNnetProto>");
  PutFile("outer",
          "<ParallelComponent> <InputDim> 3 <OutputDim> 3 <NestedNnetProto> inner </NestedNnetProto>");
  for (const char* model : {"inner", "outer"})
    EXPECT_THAT(FailureOf(TrainCommand("", model)), HasSubstr("names the command 'tee<proto>ran;cat<ran|'"));
  EXPECT_FALSE(std::filesystem::exists("ran"));
  Succeeds("nnet-initialize outer model && test -e ran");
}

TEST_F(TrainingRunTest, DenseCvTargetsOfAnotherWidthAreRefused) {
  MakeSet("train", 2);
  PutFile("cv.feats", "a [ 1 2 3 ]");
  PutFile("cv.matrix", "a [ 1 0 ]");
  EXPECT_THAT(FailureOf("nnet-train --arch=dnn --target-format=matrix --cv-features=ark:cv.feats "
                        "--cv-targets=ark:cv.matrix ark:train.feats ark:train.matrix - exp"),
              HasSubstr("cv.matrix, utterance a: the targets have dimension 2"));
}

// Every release must open this file, which never changes. It is from an AdamW run, stopped in its second
// epoch.
TEST_F(TrainingRunTest, TheStoredCheckpointOpensWhole) {
  LinkStoredFiles();
  const Checkpoint checkpoint = ReadCheckpoint("stored/0.1.0.checkpoint");
  EXPECT_EQ(checkpoint.identity.at("--optimizer"), "adamw");
  ASSERT_EQ(checkpoint.history.size(), 2U);
  EXPECT_EQ(checkpoint.BestRecord().epoch, 1);
  EXPECT_NEAR(checkpoint.BestRecord().cv.Loss(), 0.5689, 1e-4);
  EXPECT_EQ(checkpoint.epoch_so_far.frames, 1293);
  EXPECT_EQ(checkpoint.epoch_start.updates, 723);
  EXPECT_EQ(checkpoint.within_epoch.updates, 862);
  EXPECT_EQ(checkpoint.best.tensors.size(), 5U);
  EXPECT_EQ(checkpoint.within_epoch.tensors.size(), 16U);
  WriteCheckpoint(checkpoint, "copy");
  EXPECT_TRUE(FileBytes("copy") == FileBytes("stored/0.1.0.checkpoint"));
}

// Likewise. It is from two ranks under bmuf, stopped within an epoch.
TEST_F(TrainingRunTest, TheStoredCheckpointOfSeveralRanksOpensWhole) {
  LinkStoredFiles();
  const Checkpoint checkpoint = ReadCheckpoint("stored/0.1.0-ranks.checkpoint");
  EXPECT_EQ(checkpoint.identity.at("--sync"), "bmuf on 2 ranks");
  ASSERT_EQ(checkpoint.frames_of_ranks.size(), 2U);
  EXPECT_EQ(checkpoint.frames_of_ranks[0] + checkpoint.frames_of_ranks[1], checkpoint.epoch_so_far.frames);
  EXPECT_GT(checkpoint.epoch_so_far.blocks, 0);
  EXPECT_THAT(checkpoint.within_epoch.tensors, Contains(testing::Key(StartsWith("rank 1/"))));
  WriteCheckpoint(checkpoint, "copy");
  EXPECT_TRUE(FileBytes("copy") == FileBytes("stored/0.1.0-ranks.checkpoint"));
}

TEST_F(TrainingRunTest, DamageAnywhereInACheckpointIsNoticed) {
  LinkStoredFiles();
  const std::string whole = FileBytes("stored/0.1.0.checkpoint");
  for (std::size_t i = 0; i + 1 < whole.size(); i += 3) {
    std::string flipped = whole;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << i % 8));
    for (const std::string& bytes : {flipped, whole.substr(0, i)}) {
      PutFile("damaged", bytes);
      ASSERT_THAT(ErrorOf([] { ReadCheckpoint("damaged"); }), StartsWith("cannot resume from damaged")) << i;
      std::filesystem::remove("damaged");
    }
  }
}

TEST_F(TrainingRunTest, StreamingGivesTheSameBytesIfTheRandomizerFitsTheLimit) {
  MakeSet("train", 100);
  for (const std::string& hidden : {kDropoutDnn, kLstm, kBlstm}) {
    MakePrototype(hidden);
    const std::string options = "--max-epochs=2 --minibatch-size=32 --randomizer-size=100";
    const std::string model = Trained(options);
    EXPECT_THAT(FileBytes("stderr"), Not(HasSubstr("streamed")));
    EXPECT_TRUE(Trained(options + " --memory-limit=64K") == model) << hidden;
    EXPECT_THAT(FileBytes("stderr"),
                AllOf(HasSubstr("takes 0.1 MB"), HasSubstr("streamed from a copy on disk")));
    EXPECT_THAT(FilesIn("exp"), Each(Not(StartsWith(".senone"))));
  }
}

TEST_F(TrainingRunTest, AStreamedArchiveThatIsSortedByClassIsShuffled) {
  MakeSet("train", 300, 0, /*sorted=*/true);
  MakePrototype(kDnn);
  const std::string options = "--max-epochs=1 --minibatch-size=32 --memory-limit=64K";
  Trained(options);
  EXPECT_THAT(FileBytes("stderr"), HasSubstr("streamed"));
  EXPECT_GT(Accuracy(0), 0.95);
  // A network that sees no features beats log 3 only as far as one batch gives away the labels of the next.
  PutFile("blind", "<window> 3 3 v 3 0 0 0");
  Trained(options + " --feature-transform=blind --learn-rate=0.001");
  EXPECT_GT(ReadCheckpoint("exp/checkpoint").history.at(1).train.Loss(), 0.95 * std::log(3));
}

TEST_F(TrainingRunTest, AnEpochThatDivergesIsRetriedAtALowerRate) {
  MakeSet("train", 60);
  MakePrototype("<AffineTransform> <InputDim> 3 <OutputDim> 12 <ParamStddev> 0.5 <BiasMean> 0");
  Trained("--learn-rate=4 --minibatch-size=32 --max-epochs=6");
  EXPECT_THAT(FileBytes("stderr"), HasSubstr(" diverged\n"));
  const Checkpoint checkpoint = ReadCheckpoint("exp/checkpoint");
  ASSERT_GT(checkpoint.history.size(), 2U);
  EXPECT_EQ(checkpoint.history[1].verdict, Verdict::kDiverged);
  EXPECT_EQ(checkpoint.history[2].epoch, 1);
  EXPECT_EQ(checkpoint.history[2].learn_rate, 2);
  EXPECT_THAT(Succeeds("nnet-copy --binary=false exp/final.nnet -").out,
              Not(testing::ContainsRegex("nan|inf")));
  EXPECT_GT(Accuracy(0), 0.9);
}

// What its recurrence remembered of the lost epoch is NaN too.
TEST_F(TrainingRunTest, OnlineTrainingRecoversFromAFirstEpochOfNaN) {
  MakeSet("train", 10);
  MakePrototype(kRecurrent);
  Trained(
      "--batching=online --clip-norm=1e30 --learn-rate=0.1 --l2-penalty=160 --max-epochs=12 "
      "--objective-function=mse");
  const Checkpoint checkpoint = ReadCheckpoint("exp/checkpoint");
  EXPECT_FALSE(std::isfinite(checkpoint.history.at(1).train.Loss()));
  EXPECT_TRUE(std::isfinite(checkpoint.history.back().train.Loss()));
}

TEST_F(TrainingRunTest, FramesOfWeightZeroTakeNoPartInTheSchedule) {
  MakeSet("cv", 5);
  MakeSet("train", 20);
  MakePrototype(kDnn);
  const std::string options =
      "--schedule=cosine --max-epochs=2 --minibatch-size=32 --randomizer-size=100000 "
      "--cv-features=ark:cv.feats "
      "--cv-targets=ark:cv.ali --utt-weights=ark:weights";
  // One utterance, so that their order plays no part; and then the same among others that weigh nothing.
  Succeeds(
      "cat train.ali cv.ali | awk '{ print $1, /^(train00|cv)/ }' >weights; mv train.feats all.feats;"
      "awk '/^train01/ { exit } 1' all.feats >train.feats");
  const std::string alone = Trained(options);
  std::filesystem::rename("all.feats", "train.feats");
  EXPECT_TRUE(Trained(options) == alone);
}

TEST_F(TrainingRunTest, TheMemoryLimitCountsFramesAsWideAsTheTransformMakesThem) {
  MakeSet("train", 20);
  const auto buffered_frames = [&](int width) {
    PutFile("widening", fmt::format("<LinearTransform> <InputDim> 3 <OutputDim> {}", width));
    Succeeds("nnet-initialize widening transform");
    MakePrototype(fmt::format("<AffineTransform> <InputDim> {} <OutputDim> 12", width));
    Trained("--feature-transform=transform --memory-limit=1M --max-epochs=0");
    return std::stoi(ReadCheckpoint("exp/checkpoint").identity.at("--randomizer-size"));
  };
  EXPECT_GT(buffered_frames(3), 1000);
  EXPECT_LT(sizeof(float) * 500 * buffered_frames(500), (1U << 20) / 4);
}

TEST_F(TrainingRunTest, ARunThatOnlyDivergesWritesNoModelAndCanBeTriedAgain) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  EXPECT_THAT(FailureOf(TrainCommand("--learn-rate=2.048e30")),
              HasSubstr("no model was written; try a --learn-rate below 1e+27"));
  EXPECT_THAT(FilesIn("exp"), Not(Contains("final.nnet")));
  Succeeds(TrainCommand("--max-epochs=1"));
  EXPECT_THAT(FilesIn("exp"), Contains("final.nnet"));
}

TEST_F(TrainingRunTest, StopsAndSaysWhyIfMostUtterancesAreSkipped) {
  MakeSet("train", 10);
  MakePrototype(kDnn);
  EXPECT_THAT(FailureOf("sed -i -e '1,4s/ .*/ 0/' -e '5,6d' train.ali && " + TrainCommand("")),
              AllOf(HasSubstr("most utterances of ark:train.feats were skipped: 2 have no targets in "
                              "ark:train.ali, 4 have other faults, and only 4 are left"),
                    HasSubstr("train00: length mismatch")));
  EXPECT_FALSE(std::filesystem::exists("exp"));
}

TEST_F(TrainingRunTest, TheReportListsEverySkippedUtteranceAndEscapesKeysAndPaths) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  PutFile("<i>feats", FileBytes("train.feats") + "<u>&key [ 1 2 3 ]\nshort [ 1 2 3 ]\nempty [ ]\n");
  PutFile("ali", FileBytes("train.ali") + "short 0 0 0 0 0 0 0\nempty\n");
  Succeeds("nnet-train --use-gpu=no --max-epochs=1 --learn-rate=1e-5 'ark:<i>feats' ark:ali proto '<s>&exp'");
  const std::string html = FileBytes("<s>&exp/report.html");
  for (const char* text : {"<td>&lt;u&gt;&amp;key</td><td>missing targets</td>",
                           "<td>short</td><td>length mismatch: 1 frames, 7 targets</td>",
                           "<td>empty</td><td>it has no frames</td>",
                           "<h1>Training in &lt;s&gt;&amp;exp</h1>", "ark:&lt;i&gt;feats",
                           "Most confused classes", "Frame accuracy", "Learning rate", "waiting for data"}) {
    EXPECT_THAT(html, HasSubstr(text));
  }
  EXPECT_THAT(html, Not(testing::ContainsRegex("<[ius]>|src=|href=|[^a-z]nan")));
}

TEST_F(TrainingRunTest, MetricsHaveALineOfJsonForEachEpoch) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  Trained("--max-epochs=3 --schedule=cosine");
  std::istringstream lines(FileBytes("exp/metrics.jsonl"));
  const std::vector<double> losses = CvLosses();
  std::size_t epoch = 0;
  for (std::string line; std::getline(lines, line); ++epoch) {
    EXPECT_THAT(line, testing::MatchesRegex(
                          fmt::format(R"(\{{"epoch":{}(,"[a-z_]+":([-+.e0-9]+|"[a-z]+"))+\}})", epoch)));
    const std::string key = "\"cv_loss\":";
    EXPECT_EQ(std::stod(line.substr(line.find(key) + key.size())), losses.at(epoch));
    EXPECT_EQ(line.contains("\"train_loss\":"), epoch > 0);
  }
  EXPECT_EQ(epoch, 4U);
}

TEST_F(TrainingRunTest, EachStandardArchitectureLearns) {
  MakeSet("train", 150);
  for (const std::string arch : {"dnn", "tdnn", "rnn", "lstm", "blstm"}) {
    std::filesystem::remove_all("exp");
    Succeeds(TrainCommand("--arch=" + arch +
                              " --layers=2 --width=32 --dropout=0.05 --max-epochs=8 --learn-rate=0.02 "
                              "--minibatch-size=64 --num-streams=4",
                          "-"));
    EXPECT_GT(Accuracy(0), 0.8) << arch;  // A target delay hides the first frames.
  }
}

class ForwardFromRunTest : public TrainProgramTest {
 protected:
  void SetUp() override {
    TrainProgramTest::SetUp();
    MakeSet("train", 20);
    MakeSet("test", 10);
    Succeeds(TrainCommand(
        "--arch=dnn --layers=1 --width=8 --max-epochs=3 --learn-rate=0.02 --minibatch-size=32", "-"));
  }
};

TEST_F(ForwardFromRunTest, TheDirectoryStandsForItsModelTransformAndPriors) {
  const auto scores = [](const std::string& arguments) {
    return Succeeds("nnet-forward " + arguments + " ark:test.feats ark:-").out;
  };
  const std::string files = " --feature-transform=exp/final.feature_transform exp/final.nnet",
                    with_priors = " --class-frame-counts=exp/ali_train_pdf.counts" + files;
  EXPECT_TRUE(scores("exp") == scores(files));
  EXPECT_TRUE(scores("--log-likelihoods exp") == scores("--apply-log" + with_priors));
  EXPECT_TRUE(scores("--log-likelihoods --no-softmax exp") == scores("--no-softmax" + with_priors));
  EXPECT_THAT(FailureOf("nnet-forward --log-likelihoods" + files + " ark:test.feats ark:scores"),
              HasSubstr("needs a run's directory"));
}

TEST_F(ForwardFromRunTest, AModelIsNotRunWithoutTheTransformThatNormalisesItsFeatures) {
  std::filesystem::remove_all("exp");
  Succeeds(TrainCommand("--arch=blstm --layers=1 --width=4 --max-epochs=0", "-"));
  for (const std::string command : {"nnet-forward exp/final.nnet ark:test.feats ark:scores",
                                    "nnet-copy --format=onnx exp/final.nnet onnx"})
    EXPECT_THAT(FailureOf(command), HasSubstr("features that have been through exp/final.feature_transform"));
  Succeeds(
      "nnet-forward exp ark:test.feats ark:whole; cp exp/final.nnet bare.nnet;"
      "nnet-forward exp/final.feature_transform ark:test.feats ark:- | nnet-forward bare.nnet ark:- "
      "ark:scores");
  EXPECT_THAT(ValuesIn("ark:scores"), testing::Pointwise(testing::FloatNear(1e-6F), ValuesIn("ark:whole")));

  MakePrototype(kDnn);
  Trained("--max-epochs=0");
  Succeeds("nnet-forward exp/final.nnet ark:test.feats ark:scores");
}

TEST_F(ForwardFromRunTest, FeaturesFarFromTheTrainingDataDrawAWarning) {
  for (const auto& [change, warns] : {std::pair{"<window> 3 3 v 3 1 1 1", false},
                                      {"<bias> 3 3 v 3 0.3 -0.3 0.3", false},
                                      {"<bias> 3 3 v 3 10 10 10", true},
                                      {"<window> 3 3 v 3 5 5 5", true},
                                      {"<window> 3 3 v 3 0.2 0.2 0.2", true}}) {
    PutFile("change", change);
    Succeeds("nnet-forward change ark:test.feats ark:feats");
    for (const std::string model :
         {"exp", "--feature-transform=exp/final.feature_transform exp/final.nnet"}) {
      const std::string log = Succeeds("nnet-forward " + model + " ark:feats ark:scores").log;
      EXPECT_EQ(log.contains("far from those that the model was trained on"), warns) << change;
    }
  }
}

}  // namespace
}  // namespace senone
