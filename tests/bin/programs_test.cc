// The programs as a user meets them: files and options in; files, messages and a status out.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/log.h"
#include "bin/programs.h"
#include "cumatrix/open_device.h"
#include "io/table_reader.h"
#include "model/model_file.h"
#include "nnet/registry.h"

namespace senone {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;
using testing::StartsWith;
using ProgramTest = InScratchFolder;

TEST_F(ProgramTest, EachExplainsItself) {
  std::set<std::string> programs = FilesIn(SENONE_BIN_DIR);
  programs.erase("cuda-gpu-available");  // It takes no arguments.
  EXPECT_GE(programs.size(), 10U);
  for (const std::string& program : programs) {
    if (program.starts_with('T')) continue;  // TNet's have conventions, and tests, of their own.
    const std::string help = Succeeds(program + " --help").out;
    EXPECT_THAT(help, AllOf(HasSubstr("\nUsage:   " + program + " [options] <"),
                            HasSubstr("\nExample: " + program + " "), HasSubstr("--verbose=N")));
    EXPECT_EQ(Succeeds(program + " --version").out, fmt::format("{} (Senone) {}\n", program, Version()));
    const Outcome bare = Shell(program);
    EXPECT_EQ(bare.status, 1) << program;
    EXPECT_THAT(bare.log, HasSubstr(help));
    EXPECT_THAT(FailureOf(program + " --colour=red"), HasSubstr("unknown option --colour"));
  }
}

TEST_F(ProgramTest, EchoesItsCommandSoThatItCanBePasted) {
  PutFile("it's.nnet", "<sigmoid> 1 1");
  const std::string command = "nnet-info 'it'\\''s.nnet'";
  EXPECT_EQ(Succeeds(command).log, command + " \n");
  EXPECT_EQ(Succeeds("nnet-info --print-args=false *.nnet").log, "");
}

TEST_F(ProgramTest, InitializeCopyConcatAndInfoWorkInAPipe) {
  PutFile("proto", "<Tanh> <InputDim> 2 <OutputDim> 2\n<Dropout> <InputDim> 2 <OutputDim> 2\n");
  PutFile("tnet", "<sigmoid> 2 2 <softmax> 2 2");
  EXPECT_EQ(Succeeds("nnet-concat tnet 'nnet-initialize proto - |' tnet - | nnet-copy --dropout-rate=0.25 "
                     "--remove-first-components=1 --remove-last-layers=2 - -")
                .out,
            "<softmax> 2 2 \n<tanh> 2 2 \n<dropout> 2 2 <DropoutRate> 0.25 \n");
  EXPECT_THAT(Succeeds("nnet-copy --format=kaldi tnet -").out, StartsWith(kBinaryMark + "<Nnet> <Sigmoid> "));
  EXPECT_THAT(Succeeds("nnet-copy --format=kaldi --binary=false tnet -").out, StartsWith("<Nnet> \n"));
  EXPECT_THAT(Succeeds("nnet-info tnet").out, StartsWith("num-components 2\ninput-dim 2\n"));
  EXPECT_THAT(FailureOf("nnet-initialize proto - | nnet-copy --format=tnet --strict - out"),
              HasSubstr("<Tanh>"));
  EXPECT_THAT(FailureOf("nnet-copy --remove-last-components=3 tnet out"), HasSubstr("only 2 components"));
  EXPECT_THAT(FailureOf("echo '<tanh> 3 3' | nnet-concat tnet - out"), HasSubstr("takes 3 inputs"));
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(ProgramTest, AWriteThatRunsOutOfSpaceKeepsTheOldModel) {
  PutFile("proto", "<AffineTransform> <InputDim> 100 <OutputDim> 100");
  fs::create_directory("exp");
  PutFile("exp/nnet", "old");
  EXPECT_THAT(FailureOf("ulimit -f 8; nnet-initialize proto exp/nnet"), HasSubstr("cannot write exp/nnet"));
  EXPECT_EQ(FileBytes("exp/nnet"), "old");
  EXPECT_THAT(FilesIn("exp"), ElementsAre("nnet"));
}

TEST_F(ProgramTest, AProgramThatIsTerminatedLeavesNoPartialFile) {
  PutFile("nnet", "<softmax> 2 2");
  PutFile("scp", "a kill -$SIGNAL $PPID |\n");
  fs::create_directory("exp");
  EXPECT_EQ(Succeeds("SIGNAL=TERM nnet-forward nnet scp:scp ark:exp/scores; echo $?").out, "143\n");
  EXPECT_THAT(FilesIn("exp"), testing::IsEmpty());
}

TEST_F(ProgramTest, ForwardGivesTheScoresThatEachOptionAsksFor) {
  PutFile("nnet", "<softmax> 2 2");
  PutFile("double", "<window> 2 2 v 2 2 2");
  PutFile("counts", "[ 1 3 ]");
  const float log3 = std::log(3.0F), log_low = std::log(0.25F), log_high = std::log(0.75F);
  PutFile("feats", fmt::format("empty [ ]\na [ {} 0 ]\n", log3));
  const std::vector<std::pair<const char*, std::vector<float>>> cases = {
      {"", {0.75, 0.25}},
      {"--feature-transform=double", {0.9F, 0.1F}},
      {"--apply-log", {log_high, log_low}},
      {"--no-softmax", {log3, 0}},
      {"--apply-log --class-frame-counts=counts", {log3, -log3}},
      {"--no-softmax --class-frame-counts=counts --prior-scale=0.5", {log3 - log_low / 2, -log_high / 2}}};
  for (const auto& [options, scores] : cases) {
    Succeeds(fmt::format("nnet-forward {} nnet ark:feats ark,t:scores", options));
    EXPECT_THAT(FileBytes("scores"), StartsWith("empty  [ ]\na  [\n"));
    EXPECT_THAT(ValuesIn("ark:scores"), Pointwise(FloatNear(1e-5), scores)) << options;
  }
  Succeeds(
      "nnet-forward --no-softmax --class-frame-counts=counts --prior-floor=0.3 nnet ark:feats ark:scores");
  EXPECT_LT(ValuesIn("ark:scores").at(0), -1e19);
}

TEST_F(ProgramTest, ForwardNamesEachFaultAndKeepsOldScores) {
  PutFile("nnet", "<window> 2 2 v 2 1e30 1 <softmax> 2 2");
  PutFile("counts", "[ 1 2 3 ]");
  PutFile("scores", "old");
  struct Case {
    const char *options, *features, *message;
  };
  for (const auto& [options, features, message] : {
           Case{"", "a [ 1 2 ] b [ 1 2 3 ]", "feats, utterance b: the features have dimension 3"},
           {"", "a [ 1 2 ] b [ 1 nan ]", "feats, utterance b: the features hold NaN"},
           {"", "a [ 1 2 ] b [ 1", "feats, utterance b: the data ends too early"},
           {"--no-softmax", "a [ 1 2 ] b [ 1e30 1 ]", "feats, utterance b: the model's outputs hold NaN"},
           {"", "", "feats holds no utterances"},
           {"--no-softmax --apply-log", "a [ 1 2 ]", "cannot both"},
           {"--class-frame-counts=counts", "a [ 1 2 ]", "needs --no-softmax"},
           {"--no-softmax --class-frame-counts=counts", "a [ 1 2 ]", "counts: 3 counts"},
       }) {
    PutFile("feats", features);
    EXPECT_THAT(FailureOf(fmt::format("nnet-forward {} nnet ark:feats ark:scores", options)),
                HasSubstr(message));
    EXPECT_EQ(FileBytes("scores"), "old");
  }
}

// Every release must open the models of the earlier ones, so the files in tests/model/stored never change.
// Their outputs were computed apart from Senone, in float64. A new component type needs a new set of files.
TEST_F(ProgramTest, StoredModelsGiveTheirStoredOutputs) {
  LinkStoredFiles();
  for (const char* syntax : {".kaldi", ".tnet"}) {
    std::set<const LayerType*> types;
    for (const fs::path name : FilesIn("stored")) {
      if (name.extension() != syntax) continue;
      Succeeds(fmt::format("nnet-forward stored/{} ark:stored/input.txt ark:scores", name.string()));
      EXPECT_THAT(ValuesIn("ark:scores"),
                  Pointwise(FloatNear(1e-4), ValuesIn("ark:stored/" + name.stem().string() + ".output")));
      const Model model = ReadModel("stored/" + name.string(), Components());
      for (const Layer* layer : AllLayers(model.layers)) types.insert(layer->type);
    }
    for (const LayerType* type : Components().types)
      EXPECT_TRUE(types.contains(type)) << type->name << syntax;
  }
}

TEST_F(TrainProgramTest, EachKindOfNetworkLearnsWhatOnlyItCan) {
  for (const auto& [hidden, lag] :
       {std::pair{kDnn, 0}, {kSplicing, -1}, {kLstm, 1}, {kBlstm, -1}, {kRecurrent, 1}}) {
    MakeSet("train", 60, lag);
    MakePrototype(hidden);
    Trained("--learn-rate=0.004 --momentum=0.9 --num-streams=4 --batch-size=10 --minibatch-size=32");
    EXPECT_THAT(FilesIn("exp"), ElementsAre(".lock", "ali_train_pdf.counts", "checkpoint", "feature_moments",
                                            "final.feature_transform", "final.nnet", "metrics.jsonl",
                                            "report.html", "training_options"));
    EXPECT_GT(Accuracy(lag), 0.95) << hidden;
  }
}

TEST_F(TrainProgramTest, KeepsTheFeatureTransformAndTnetsFormat) {
  MakeSet("train", 60, 1);
  MakePrototype("");
  PutFile("transform", "<expand> 12 3 v 4 -1 0 1 2");
  Succeeds("nnet-initialize proto - | nnet-copy --format=tnet --strict - proto");
  EXPECT_THAT(Trained("--feature-transform=transform"), StartsWith("<biasedlinearity> 3 12 \nm 3 12 \n"));
  EXPECT_EQ(FileBytes("exp/final.feature_transform"), "<expand> 12 3 \nv 4 -1 0 1 2 \n");
  EXPECT_GT(Accuracy(1), 0.95);
}

TEST_F(TrainProgramTest, EveryTargetFormatGivesTheSameModel) {
  MakeSet("train", 20);
  MakePrototype(kDnn);
  const std::string model = Trained("--max-epochs=2");
  EXPECT_TRUE(Trained("--max-epochs=2 --target-format=post", "train.post") == model);
  EXPECT_TRUE(Trained("--max-epochs=2 --target-format=matrix", "train.matrix") == model);
  EXPECT_THAT(FailureOf("nnet-train --use-gpu=no ark:train.feats ark:train.post proto other"),
              HasSubstr("the targets were read as pdf ids"));
}

TEST_F(TrainProgramTest, TheSeedDecidesTheBytes) {
  MakeSet("train", 20);
  for (const std::string& hidden : {kDropoutDnn, kLstm, kBlstm}) {
    MakePrototype(hidden);
    Succeeds("nnet-initialize proto proto");  // So that the seed is left with the order and the dropout.
    const std::string options = "--max-epochs=2 --num-streams=4 --num-threads=2 --seed=";
    const std::string model = Trained(options + "1");
    EXPECT_TRUE(Trained(options + "1") == model) << hidden;
    EXPECT_FALSE(Trained(options + "2") == model) << hidden;
  }
}

TEST_F(TrainProgramTest, PicksTheBatchingFromTheNetwork) {
  MakeSet("train", 20);
  for (const auto& [hidden, batching] : {std::pair{kDnn, "frames"},
                                         {kLstm, "chunks"},
                                         {kRecurrent, "chunks"},
                                         {kBlstm, "utterances"},
                                         {kSplicing, "utterances"}}) {
    MakePrototype(hidden);
    const std::string model = Trained("--max-epochs=1");
    for (const std::string other : {"frames", "chunks", "utterances"}) {
      if (other == "frames" && other != batching) {
        EXPECT_THAT(
            FailureOf("nnet-train --use-gpu=no --batching=frames ark:train.feats ark:train.ali proto x"),
            HasSubstr("needs frames in their order"));
      } else if (other == "chunks" && hidden == kSplicing) {
        EXPECT_THAT(
            FailureOf("nnet-train --use-gpu=no --batching=chunks ark:train.feats ark:train.ali proto x"),
            HasSubstr("component 1 <Splice> would get wrong frames"));
      } else {
        EXPECT_EQ(Trained("--max-epochs=1 --batching=" + other) == model, other == batching)
            << hidden << other;
        EXPECT_EQ(FileBytes("stderr").contains("looks ahead only"), other == "chunks" && hidden == kBlstm);
      }
    }
  }
}

TEST_F(TrainProgramTest, CountsTheTrainingFramesAndNotTheHeldOutOnes) {
  const std::vector<int> labels = MakeSet("train", 20);
  MakeSet("cv", 3);
  MakePrototype(kDnn);
  const auto counts = [] {
    std::vector<float> values;
    ReadWholeInput("exp/ali_train_pdf.counts", [&](ValueReader& reader) { values = reader.Vector(); });
    return values;
  };
  std::vector<float> all(kSymbols, 0.5);
  for (const int label : labels) ++all[label];
  Trained("--max-epochs=1 --cv-features=ark:cv.feats --cv-targets=ark:cv.ali");
  EXPECT_THAT(FileBytes("stderr"), AllOf(HasSubstr("Read 3 utterances"), Not(HasSubstr("Holding out"))));
  EXPECT_EQ(counts(), all);
  Trained("--max-epochs=1");
  EXPECT_THAT(FileBytes("stderr"), HasSubstr("Holding out 2 "));
  EXPECT_THAT(counts(), Pointwise(testing::Lt(), all));
}

const std::vector<std::string> kKaldiTrainers = {"nnet-train-frmshuff", "nnet-train-perutt",
                                                 "nnet-train-multistream", "nnet-train-multistream-perutt"};

// What train_scheduler.sh reads: the fourth word of the last line that holds "AvgLoss:".
double SchedulersLoss(const std::string& command) {
  return std::stod("0" + Succeeds(command + " 2>&1 | grep AvgLoss: | tail -n 1 | awk '{ print $4 }'").out);
}

TEST_F(TrainProgramTest, KaldisTrainersScoreEveryFrameAndLowerTheLoss) {
  const std::vector<int> labels = MakeSet("train", 23);
  MakePrototype(kDnn);
  Succeeds("nnet-initialize proto init && nnet-forward --apply-log init ark:train.feats ark:scores");
  const std::vector<float> scores = ValuesIn("ark:scores");
  double loss = 0;
  for (std::size_t t = 0; t < labels.size(); ++t) loss -= scores.at(t * kSymbols + labels[t]);
  loss /= static_cast<double>(labels.size());
  for (const std::string& trainer : kKaldiTrainers) {
    const auto command = [&](const char* options, const char* models) {
      return fmt::format("{} --use-gpu=no {} ark:train.feats ark:train.post {}", trainer, options, models);
    };
    EXPECT_NEAR(SchedulersLoss(command("--cross-validate", "init")), loss, 1e-4) << trainer;
    EXPECT_THAT(Succeeds(command("--learn-rate=0.001", "init next")).log,
                AllOf(HasSubstr("Done 23 files, 0 with no tgt_mats"), HasSubstr("FRAME_ACCURACY >> ")));
    EXPECT_LT(SchedulersLoss(command("--cross-validate", "next")), 0.98 * loss) << trainer;
  }
}

TEST_F(TrainProgramTest, EachFaultNamesItsPlaceAndLeavesTheModelAlone) {
  struct Fault {
    const char *features, *targets, *message;
  };
  const std::vector<Fault> faults = {
      {"wide", "post", "wide, utterance last: the features have dimension 4"},
      {"nan", "post", "nan, utterance last: the features hold NaN"},
      {"cut", "post", "cut, utterance last: the data ends too early"},
      {"feats", "cut.post", "cut.post, utterance last: the data ends too early"},
      {"feats", "high.post", "high.post, utterance last: the label 3 is out of range"},
      {"feats", "low.post", "low.post, utterance last: the label -1 is out of range"},
      {"cat feats; exit 7 |", "post", "'cat feats; exit 7' failed with status 7"},
      {"feats", "cat post; exit 7 |", "'cat post; exit 7' failed with status 7"},
      {"feats", "other.post",
       "in feats (the first is train00) can be used: 13 have no targets in other.post"}};
  MakeSet("train", 12);
  MakeSet("other", 2);
  for (const auto& [name, last] :
       {std::pair{"feats", "1 2 3 ]"}, {"wide", "1 2 3 4 ]"}, {"nan", "1 nan 3 ]"}, {"cut", "1 2"}}) {
    PutFile(name, FileBytes("train.feats") + "last [ " + last);
  }
  for (const auto& [name, last] :
       {std::pair{"post", "2 1 ]"}, {"high.post", "3 1 ]"}, {"low.post", "-1 1 ]"}, {"cut.post", "2 1"}}) {
    PutFile(name, FileBytes("train.post") + "last [ " + last);
  }
  MakePrototype(kDnn);
  Succeeds("nnet-initialize proto init && mkdir exp && echo old > exp/final.nnet");
  for (const Fault& fault : faults) {
    const std::string data =
        fmt::format(" --use-gpu=no 'ark:{}' 'ark:{}' init exp", fault.features, fault.targets);
    EXPECT_THAT(FailureOf("nnet-train --target-format=post" + data), HasSubstr(fault.message));
    for (const std::string& trainer : kKaldiTrainers) {
      EXPECT_THAT(FailureOf(trainer + data + "/final.nnet"), HasSubstr(fault.message));
    }
  }
  EXPECT_THAT(FailureOf("nnet-train --use-gpu=no ark:train.feats ark:train.ali init exp"),
              HasSubstr("exists already"));
  EXPECT_THAT(FailureOf("nnet-train ark:train.feats ark:train.ali init ''"), HasSubstr("<exp-dir> is empty"));
  EXPECT_THAT(
      FailureOf("nnet-train-perutt --use-gpu=no --learn-rate=3e38 ark:feats ark:post init exp/final.nnet"),
      HasSubstr("diverged"));
  EXPECT_EQ(FileBytes("exp/final.nnet"), "old\n");
  EXPECT_THAT(FilesIn("exp"), ElementsAre(".lock", "final.nnet"));
}

TEST_F(TrainProgramTest, VerboseLogsEachUtterance) {
  PutFile("nnet", "<softmax> 2 2");
  PutFile("feats", "a [ 1 2 ]\nb [ 1 2\n3 4\n5 6 ]\n");
  PutFile("post", "a [ 0 1 ]\nb [ 0 1 ] [ 1 1 ]\n");
  for (const auto& [command, line] :
       {std::pair{"nnet-forward {} nnet ark:feats ark:scores", "feats, utterance b: 3 frames\n"},
        {"nnet-train-perutt {} --use-gpu=no --cross-validate ark:feats ark:post nnet",
         "feats, utterance b: 2 frames, cut from 3"}}) {
    EXPECT_THAT(Succeeds(fmt::format(fmt::runtime(command), "--verbose=1")).log,
                AllOf(HasSubstr("\nVLOG[1] ("), HasSubstr("utterance a: 1 frames\n"), HasSubstr(line)));
    EXPECT_THAT(Succeeds(fmt::format(fmt::runtime(command), "--verbose=0")).log, Not(HasSubstr("VLOG")));
  }
}

TEST_F(TrainProgramTest, WithOnlyACpuKaldisNamesWarnAndNnetTrainObeys) {
  if (OpenGpu() != nullptr) GTEST_SKIP() << "this machine has a GPU";
  MakeSet("train", 10);
  MakePrototype(kDnn);
  const std::string data = " --max-epochs=1 ark:train.feats ark:train.ali proto exp";
  EXPECT_THAT(FailureOf("nnet-train --use-gpu=yes" + data), HasSubstr("--use-gpu=yes, but"));
  EXPECT_THAT(Succeeds("nnet-train" + data).log, AllOf(HasSubstr("in fp32"), Not(HasSubstr("WARNING"))));
  std::vector<std::string> commands = {
      "nnet-forward --use-gpu=yes exp/final.nnet ark:train.feats ark:scores"};
  for (const std::string& trainer : kKaldiTrainers) {
    commands.push_back(trainer + " ark:train.feats ark:train.post exp/final.nnet next");
  }
  for (const std::string& command : commands) {
    const std::string log = Succeeds(command).log;
    EXPECT_THAT(log, HasSubstr("using the CPU"));
    EXPECT_EQ(log.find("WARNING"), log.rfind("WARNING")) << log;
  }
}

}  // namespace
}  // namespace senone
