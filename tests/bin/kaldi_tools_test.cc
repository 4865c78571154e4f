// The programs that only Kaldi's recipes need. tests/compat compares their results with Kaldi's own.
#include <string>

#include "bin/programs.h"
#include "cumatrix/open_device.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using KaldiToolTest = TrainProgramTest;

const std::string kTwoBranches =
    "<Tanh> 2 2 <ParallelComponent> 2 2 <NestedNnetCount> 2 <NestedNnet> 1 <Nnet> <Sigmoid> 1 1 </Nnet> "
    "<NestedNnet> 2 <Nnet> <AddShift> 1 1 [ 3 ] <Dropout> 1 1 </Nnet> </ParallelComponent>";

TEST_F(KaldiToolTest, CopyTakesANestedNetworkBeforeItRemovesComponents) {
  PutFile("nnet", kTwoBranches);
  EXPECT_EQ(Succeeds("nnet-copy --format=tnet --from-parallel-component=1 nnet -").out, "<sigmoid> 1 1 \n");
  EXPECT_EQ(
      Succeeds("nnet-copy --format=tnet --from-parallel-component=2:2 --remove-first-components=1 nnet -")
          .out,
      "<dropout> 1 1 \n");
  EXPECT_THAT(Succeeds("nnet-copy --binary=false --dropout-rate=0.25 nnet -").out,
              HasSubstr("<DropoutRate> 0.25"));
}

TEST_F(KaldiToolTest, SetLearnRateReachesNestedNetworksButNotASelector) {
  PutFile("nnet",
          "<MultiBasisComponent> 1 2 <Selector> <Nnet> <AddShift> 1 1 [ 7 ] </Nnet> <NumBasis> 1 "
          "<Basis> 1 <Nnet> <AddShift> 1 1 [ 8 ] </Nnet> <AddShift> 1 1 [ 9 ]");
  EXPECT_THAT(
      Succeeds("nnet-set-learnrate --binary=false --components=1 --coef=0.5 --weight-coef=4 nnet -").out,
      AllOf(HasSubstr("Coef> 1  [ 7 ]"), HasSubstr("Coef> 2  [ 8 ]"), HasSubstr("Coef> 1  [ 9 ]")));
}

TEST_F(KaldiToolTest, MatricesBecomeTransforms) {
  PutFile("stats", "[ 4 6 2\n 16 18 0 ]");  // Two frames, with the means 2 and 3 and the variances 4 and 0.
  PutFile("matrix", "[ 1 10 ]");
  PutFile("feats", "a [ 4 4 ]");
  Succeeds(
      "nnet-forward --feature-transform='cmvn-to-nnet --std-dev=3 --var-floor=0.25 stats - |' "
      "'transf-to-nnet matrix - |' ark:feats ark:out");
  EXPECT_THAT(ValuesIn("ark:out"), testing::ElementsAre(3 + 10 * 6));
}

TEST_F(KaldiToolTest, EachSaysWhatIsWrongAndWritesNothing) {
  PutFile("nnet", kTwoBranches);
  PutFile("rbm", "<Rbm> 1 2 gauss gauss [ 1 1 ] [ 0 0 ] [ 0 ]");
  PutFile("row", "[ 1 2 ]");
  PutFile("none", "[ 0 0\n 0 0 ]");
  PutFile("wide", "a [ 1 2 ] b [ 1 2 3 ]");
  PutFile("feats", "a [ 1 1\n 1 1 ]");
  PutFile("post", "a [ 0 -1 ] [ 1 -1 ]");
  PutFile("heads",
          "<blockarray> 2 2 2 <block> 1 <sigmoid> 1 1 <endblock> <block> 2 <softmax> 1 1 <endblock>");
  PutFile("lstm", "<blockarray> 1 2 1 <block> 1 <recurrent> 1 2 m 1 3 0 0 0 v 1 0 <softmax> 1 1 <endblock>");
  for (const auto& [command, message] : {
           std::pair{"nnet-copy --from-parallel-component=3 nnet",
                     "--from-parallel-component: 3 is not between 1 and 2"},
           {"nnet-copy --from-parallel-component=1:1 nnet", "component 1 <Tanh> is no <ParallelComponent>"},
           {"nnet-copy --from-parallel-component=1 rbm", "has no <ParallelComponent>"},
           {"nnet-set-learnrate --components=1:0 nnet", "--components: 0 is not between 1 and 2"},
           {"cmvn-to-nnet row", "row: the statistics are 1 x 2"},
           {"cmvn-to-nnet none", "none: the statistics must be finite, and count some frames"},
           {"transf-to-nnet nnet", "nnet: expected '['"},
           {"rbm-convert-to-nnet nnet", "nnet: the model must be one <Rbm>"},
           {"rbm-train-cd1-frmshuff rbm ark:wide", "wide, utterance b: the features have dimension 3"},
           {"rbm-train-cd1-frmshuff --max-frames=1 rbm ark:feats", "none of the utterances in feats"},
           {"rbm-train-cd1-frmshuff --num-iters=9 --learn-rate=1e20 rbm ark:feats", "diverged"},
           {"nnet-train-frmshuff --objective-function=ctc ark:feats ark:post heads",
            "--objective-function: expected xent"},
           {"nnet-train-frmshuff --objective-function=multitask,mse,1,1,xent,1,1 ark:feats ark:post heads",
            "post, utterance a: the label 1 has the mass -1"},
           {"nnet-train-frmshuff ark:feats ark:post lstm", "Use nnet-train-multistream"},
       }) {
    EXPECT_THAT(FailureOf(std::string(command) + " out"), HasSubstr(message));
    EXPECT_FALSE(std::filesystem::exists("out")) << command;
  }
}

TEST_F(KaldiToolTest, PretrainingUsesEveryFrameAndLowersTheError) {
  const std::size_t frames = MakeSet("train", 30).size();
  PutFile("proto", "<Rbm> <InputDim> 6 <OutputDim> 12 <VisibleType> gauss <HiddenType> bern");
  PutFile("transform", "<Tanh> 3 3 <Splice> 6 3 [ 0 0 ]");
  Succeeds("nnet-initialize proto rbm");
  const auto train = [&](const std::string& options) {
    const std::string log =
        Succeeds("rbm-train-cd1-frmshuff --use-gpu=no --feature-transform=transform --minibatch-size=17 " +
                 options + " rbm ark:train.feats out")
            .log;
    EXPECT_THAT(log, AllOf(HasSubstr(fmt::format("frames {}]", 9 * frames)), HasSubstr("\nprogress: [")));
    return std::stod(log.substr(log.rfind("AvgLoss: ") + 9));
  };
  const double untrained = train("--num-iters=9 --learn-rate=0"),
               trained = train("--num-iters=9 --learn-rate=0.05");
  EXPECT_LT(trained, 0.8 * untrained);
  EXPECT_EQ(train("--num-iters=9 --learn-rate=0.05"), trained);
  EXPECT_NE(train("--num-iters=9 --learn-rate=0.05 --randomizer-seed=1"), trained);
}

TEST_F(KaldiToolTest, ATaskWithoutTargetsAddsNothingToTheOverallLoss) {
  PutFile("nnet", "<BlockSoftmax> 4 4 [ 2 2 ]");
  PutFile("feats", "a [ 0 0 0 0 ]");
  PutFile("post", "a [ 3 1 ]");
  EXPECT_THAT(Succeeds("nnet-train-frmshuff --use-gpu=no --cross-validate "
                       "--objective-function=multitask,xent,2,1,xent,2,2 "
                       "ark:feats ark:post nnet")
                  .log,
              AllOf(HasSubstr("\nLoss (OVERALL), AvgLoss: 1.38629 (MultiTaskLoss),"), Not(HasSubstr("nan"))));
}

TEST_F(KaldiToolTest, TheGpuCheckTellsTheTruth) {
  const Outcome outcome = Shell("cuda-gpu-available");
  const bool has_gpu = OpenGpu() != nullptr;
  EXPECT_EQ(outcome.status, has_gpu ? 0 : 1);
  EXPECT_THAT(outcome.log, HasSubstr(has_gpu ? "is available" : "--skip-cuda-check true"));
}

}  // namespace
}  // namespace senone
