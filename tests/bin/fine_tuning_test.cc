// Training further from a run, what follows a run's network into other programs, and features that would
// spoil a run.
#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "bin/programs.h"
#include "bundle/model_bundle.h"
#include "io/htk_files.h"
#include "io/table_writer.h"
#include "support/matrices.h"
#include "train/run/checkpoint.h"

namespace senone {
namespace {

class FineTuning : public InScratchFolder {
 protected:
  static constexpr int kDim = 3, kFrames = 60;
  using Change = std::function<void(int utterance, HostMatrix& features)>;

  // NAME.ark and NAME.ali. The first feature is 15 + 3 c for the class c, with noise, and the label is c /
  // merged.
  void MakeCorpus(const std::string& name, int classes, const Change& change = {}, int merged = 1) {
    std::normal_distribution<float> noise(0, 0.7F);
    TableWriter writer("ark:" + name + ".ark");
    std::string labels;
    labels_[name].clear();
    for (int u = 0; u < 30; ++u) {
      HostMatrix features = HostMatrix::Zeros(kFrames, kDim);
      labels += fmt::format("u{}", u);
      for (int t = 0; t < kFrames; ++t) {
        const int c = (u + t / 10) % classes;
        for (int d = 0; d < kDim; ++d)
          features(t, d) = static_cast<float>(15 + (d == 0 ? 3 * c : 0)) + noise(random_);
        labels += fmt::format(" {}", labels_[name].emplace_back(c / merged));
      }
      labels += "\n";
      if (change) change(u, features);
      writer.Write(fmt::format("u{}", u), ViewOf(features));
    }
    writer.Commit();
    PutFile(name + ".ali", labels);
  }

  static std::string Command(const std::string& options, const std::string& data,
                             const std::string& model_and_run) {
    return fmt::format("nnet-train --use-gpu=false --minibatch-size=32 {0} ark:{1}.ark ark:{1}.ali {2}",
                       options, data, model_and_run);
  }

  // Trains `old` on the corpus `all`. The BLSTM's transform keeps the dimension.
  void TrainOld(const std::string& options = "--arch=dnn") {
    if (!labels_.contains("all")) MakeCorpus("all", 4);
    Succeeds(Command("--layers=1 --width=16 --max-epochs=8 --learn-rate=0.02 " + options, "all", "- old"));
  }

  // The percentage of frames whose label has nnet-forward's best score.
  double PercentRight(const std::string& model, const std::string& data) {
    Succeeds(fmt::format("nnet-forward {} ark:{}.ark ark:scores", model, data));
    const std::vector<float> scores = ValuesIn("ark:scores");
    const std::vector<int>& labels = labels_.at(data);
    const auto outputs = std::ssize(scores) / std::ssize(labels);
    int right = 0;
    for (auto row = scores.begin(); const int label : labels) {
      right += std::max_element(row, row + outputs) == row + label ? 1 : 0;
      row += outputs;
    }
    return 100.0 * right / static_cast<double>(labels.size());
  }

  static std::string OptionOf(const std::string& run, const std::string& name) {
    return ModelBundle::Load(run).training_options.at(name);
  }

  Random random_{3};
  std::map<std::string, std::vector<int>> labels_;
};

TEST_F(FineTuning, ARunsDirectoryBringsItsTransformAndOptimiserAndAGentlerRate) {
  TrainOld("--arch=blstm --num-streams=2");
  Succeeds(Command("--max-epochs=2", "all", "old new"));
  EXPECT_GT(PercentRight("new", "all"), 90);
  EXPECT_EQ(FileBytes("new/final.feature_transform"), FileBytes("old/final.feature_transform"));
  EXPECT_EQ(OptionOf("new", "--optimizer"), "adamw");
  EXPECT_EQ(OptionOf("new", "--learn-rate"), "0.0005");

  EXPECT_THAT(FailureOf(Command("", "all", "old/final.nnet bare")),
              testing::HasSubstr("final.feature_transform"));
  Succeeds(Command("--max-epochs=2 --feature-transform=old/final.feature_transform", "all",
                   "old/final.nnet named"));
  EXPECT_TRUE(FileBytes("named/final.nnet") == FileBytes("new/final.nnet"));
  Succeeds(Command("--max-epochs=1 --momentum=0.5", "all", "old momentum"));
  EXPECT_EQ(OptionOf("momentum", "--optimizer"), "sgd");
  EXPECT_THAT(FailureOf(Command("", "all", "old old")), testing::HasSubstr("is also an input"));
}

TEST_F(FineTuning, RunsOfTheFirstReleaseAreReadAndResumed) {
  TrainOld();
  std::filesystem::remove("old/training_options");
  Succeeds(Command("--max-epochs=1", "all", "old new"));
  EXPECT_EQ(OptionOf("new", "--optimizer"), "adamw");

  const std::string options = "--max-epochs=1 --feature-transform=old/final.feature_transform";
  Succeeds(Command(options + " --optimizer=sgd --learn-rate=0.008", "all", "old/final.nnet begun"));
  Checkpoint checkpoint = ReadCheckpoint("begun/checkpoint");
  checkpoint.identity.erase("--freeze");
  checkpoint.history.back().verdict = Verdict::kAccepted;
  WriteCheckpoint(checkpoint, "begun/checkpoint");
  EXPECT_THAT(Succeeds(Command(options, "all", "old/final.nnet begun")).log,
              testing::HasSubstr("finished already"));
}

TEST_F(FineTuning, AModelThatNoEpochImprovesIsKept) {
  TrainOld();
  EXPECT_THAT(Succeeds(Command("--max-epochs=1 --learn-rate=0", "all", "old new")).log,
              testing::HasSubstr("stays as it was"));
  EXPECT_TRUE(FileBytes("new/final.nnet") == FileBytes("old/final.nnet"));
  EXPECT_EQ(FileBytes("new/ali_train_pdf.counts"), FileBytes("old/ali_train_pdf.counts"));
}

TEST_F(FineTuning, TheHtkKeysComeAlong) {
  std::string list, labels;
  for (int u = 0; u < 4; ++u) {
    PutFile(fmt::format("u{}.fea", u), HtkBytes(2, RandomMatrix(random_, 4, 2).values, kHtkMfcc));
    list += fmt::format("u{}.fea\n", u);
    labels += fmt::format("u{} 0 1 0 1\n", u);
  }
  PutFile("list", list);
  PutFile("ali", labels);
  PutFile("keys", "TARGETKIND = MFCC_D\n");
  Succeeds(
      "nnet-train --use-gpu=no --arch=dnn --width=4 --max-epochs=0 --htk-config=keys htk:list ark:ali - old "
      "&&"
      "nnet-train --use-gpu=no --max-epochs=1 htk:list ark:ali old new &&"
      "nnet-evaluate --use-gpu=no new htk:list ark:ali");
  EXPECT_EQ(FileBytes("new/final.htk_config"), FileBytes("old/final.htk_config"));
}

TEST_F(FineTuning, AClassThatTheDataLacksDoesNotWinByItsPrior) {
  TrainOld("--arch=dnn --num-outputs=6 --max-epochs=2 --learn-rate=0.005");
  EXPECT_GT(PercentRight("--log-likelihoods old", "all"), PercentRight("old", "all") - 3);
  MakeCorpus("few", 3);
  Succeeds(Command("--max-epochs=1 --learn-rate=0.00001", "few", "old new"));
  const std::string as_kaldi_does =
      "--no-softmax --class-frame-counts=new/ali_train_pdf.counts "
      "--feature-transform=new/final.feature_transform new/final.nnet";
  EXPECT_GT(PercentRight(as_kaldi_does, "few"), PercentRight("--log-likelihoods old", "few") - 3);

  PutFile("old/ali_train_pdf.counts", "[ 400.5 400.5 400.5 400.5 0.5 0.5 ]");  // As Kaldi counts.
  EXPECT_GT(PercentRight("--log-likelihoods old", "all"), PercentRight("old", "all") - 3);
}

TEST_F(FineTuning, ANewOutputLayerLearnsOtherTargetsOverFrozenLayers) {
  TrainOld("--arch=tdnn --layers=2 --num-streams=2");
  MakeCorpus("pairs", 4, {}, /*merged=*/2);
  Succeeds(Command("--new-output-layer --freeze --learn-rate=0.02 --max-epochs=8 --num-streams=2", "pairs",
                   "old new"));
  EXPECT_GT(PercentRight("--log-likelihoods new", "pairs"), 90);
  EXPECT_EQ(ModelBundle::Load("new").network.OutputDim(), 2);
  const auto lower = [](const std::string& run, int removed) {
    return Succeeds(fmt::format("nnet-copy --remove-last-components={} {} -", removed, run)).out;
  };
  EXPECT_TRUE(lower("new", 2) == lower("old", 2));  // Weights and coefficients alike.

  Succeeds(Command("--new-output-layer --freeze=4 --max-epochs=2", "pairs", "old some"));
  EXPECT_TRUE(lower("some", 7) == lower("old", 7));
  EXPECT_FALSE(lower("some", 2) == lower("old", 2));
  EXPECT_THAT(FailureOf(Command("--freeze=10", "all", "old none")), testing::HasSubstr("nothing to train"));
  EXPECT_THAT(FailureOf(Command("--freeze=some", "all", "old none")),
              testing::HasSubstr("--freeze: expected"));
}

TEST_F(FineTuning, AnOutputLayerGainsOrLosesItsSoftmaxWithTheObjective) {
  TrainOld("--arch=dnn --objective-function=mse");
  Succeeds(Command("--max-epochs=0", "all", "old same"));
  EXPECT_EQ(OptionOf("same", "--objective-function"), "mse");
  Succeeds(Command("--new-output-layer --num-outputs=7 --max-epochs=0", "all", "old classes"));
  Succeeds(Command("--new-output-layer --objective-function=mse --max-epochs=0", "all", "classes values"));
  const Model classes = ModelBundle::Load("classes").network, values = ModelBundle::Load("values").network;
  EXPECT_TRUE(classes.layers.back().Is("Softmax"));
  EXPECT_EQ(classes.OutputDim(), 7);
  EXPECT_EQ(values.layers.size(), classes.layers.size() - 1);
  EXPECT_EQ(values.OutputDim(), 4);
}

TEST_F(FineTuning, EvaluationAgreesWithTheScoresOfNnetForward) {
  TrainOld("--arch=lstm --max-epochs=2");
  MakeCorpus("test", 4);
  const double right = PercentRight("old", "test");
  const std::vector<float> scores = ValuesIn("ark:scores");
  double loss = 0;
  for (std::size_t t = 0; const int label : labels_["test"]) loss -= std::log(scores[4 * t++ + label]);
  const std::string out = Succeeds("nnet-evaluate --use-gpu=no old ark:test.ark ark:test.ali").out;
  EXPECT_NEAR(std::stod(out.substr(std::string_view("loss ").size())), loss / (30 * kFrames), 1e-4);
  EXPECT_THAT(out, testing::EndsWith(fmt::format(" accuracy {:.2f}% utterances 30 skipped 0\n", right)));
  EXPECT_THAT(FailureOf("nnet-evaluate --use-gpu=no old ark:test.ark 'ark:head -3 test.ali |'"),
              testing::HasSubstr("most utterances"));
}

TEST_F(FineTuning, ProgramsThatWriteOneModelPutTheRunsTransformInIt) {
  TrainOld("--arch=blstm --max-epochs=0");
  Succeeds("nnet-forward old ark:all.ark ark:expected");
  PutFile("nothing", "<window> 4 4 v 4 1 1 1 1");
  for (const std::string command : {"nnet-copy old", "nnet-set-learnrate old", "nnet-concat old nothing"}) {
    Succeeds(command + " one && nnet-forward one ark:all.ark ark:scores");
    EXPECT_THAT(ValuesIn("ark:scores"),
                testing::Pointwise(testing::FloatNear(1e-5F), ValuesIn("ark:expected")));
  }
  EXPECT_EQ(Succeeds("nnet-info old").out, Succeeds("nnet-info old/final.nnet").out);
  std::filesystem::remove("old/final.nnet");
  EXPECT_THAT(FailureOf("nnet-info old"), testing::HasSubstr("unfinished"));
}

TEST_F(FineTuning, FeaturesOfAnyScaleAndOffsetTrainAlike) {
  for (const auto& [scale, offset] : {std::pair{1e-12F, 0.0F}, {1e20F, 0.0F}, {1.0F, 1e5F}}) {
    MakeCorpus("all", 4, [&](int /*utterance*/, HostMatrix& features) {
      for (float& value : features.values) value = value * scale + offset;
    });
    std::filesystem::remove_all("old");
    TrainOld();
    EXPECT_GT(PercentRight("old", "all"), 93) << scale << " " << offset;
  }
}

TEST_F(FineTuning, AnUtteranceWithAWildValueIsSkippedAndNamed) {
  for (const float spike : {1e4F, -1e6F, 1e30F}) {
    MakeCorpus("all", 4, [&](int utterance, HostMatrix& features) {
      if (utterance == 7) features(11, 0) = spike;
      if (utterance == 20) std::ranges::fill(features.values, spike);
    });
    std::filesystem::remove_all("old");
    TrainOld("--arch=dnn --max-epochs=0");
    EXPECT_THAT(FileBytes("stderr"), testing::AllOf(testing::HasSubstr("u7: skipped, feature 0 of frame 11"),
                                                    testing::HasSubstr("Read 28 utterances")));
    EXPECT_THAT(FileBytes("old/report.html"), testing::HasSubstr("<td>u20</td>"));
    EXPECT_NEAR(ModelBundle::Load("old").feature_moments(1, 0), std::sqrt(11.25 + 0.49), 0.2);
  }
}

TEST_F(FineTuning, LongTailsAndRareFlagsAreNotWild) {
  MakeCorpus("all", 4, [](int utterance, HostMatrix& features) {
    for (int t = 0; t < kFrames; ++t) {
      features(t, 1) = std::exp(3 * (features(t, 1) - 15));
      features(t, 2) = utterance == 4 ? 1 : 0;
    }
  });
  TrainOld("--arch=dnn --max-epochs=0");
  EXPECT_THAT(FileBytes("stderr"), testing::HasSubstr("Read 30 utterances"));
}

TEST_F(FineTuning, TheReportListsWhatThePermissiveFlagPassedOver) {
  MakeCorpus("all", 4);
  Succeeds(
      "echo '<window> 3 3 v 3 1 1 1' >same && nnet-forward same ark:all.ark ark,scp:copy,list &&"
      "sed -i 's/^u5 .*/u5 missing/' list &&"
      "nnet-train --use-gpu=no --arch=dnn --width=4 --max-epochs=0 scp,p:list ark:all.ali - old");
  EXPECT_THAT(FileBytes("old/report.html"), testing::ContainsRegex("<td>u5</td><td>[^<]*missing"));
}

TEST_F(FineTuning, ABadLabelsFrameIsNamed) {
  MakeCorpus("all", 4);
  EXPECT_THAT(FailureOf(Command("--arch=dnn --num-outputs=3", "all", "- old")),
              testing::HasSubstr("at frame 30 "));
}

TEST_F(FineTuning, ALongCvUtteranceDoesNotTakeTheMemoryOfAllItsScores) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's own memory is beyond the limit";
#endif
  MakeCorpus("all", 4);
  Succeeds(
      "(echo 'u ['; yes 15 15 15 | head -20000; echo ']') >cv.ark; echo u $(yes 0 | head -20000) >cv.ali");
  Succeeds("ulimit -d 600000; " + Command("--arch=dnn --layers=1 --width=4 --num-outputs=9000 --max-epochs=0 "
                                          "--cv-features=ark:cv.ark --cv-targets=ark:cv.ali",
                                          "all", "- old"));
  EXPECT_THAT(FileBytes("old/report.html"), testing::HasSubstr("Most confused"));
}

TEST_F(FineTuning, KaldisCmvnOptionsSayWhatTheFeaturesShouldBe) {
  TrainOld("--arch=dnn --max-epochs=0");
  std::filesystem::remove("old/feature_moments");
  MakeCorpus("centred", 1, [](int /*utterance*/, HostMatrix& features) {
    for (float& value : features.values) value = 5 * (value - 15);
  });
  const auto warns = [](const std::string& options, const std::string& data) {
    PutFile("old/cmvn_opts", options + "\n");
    return Succeeds("nnet-forward old ark:" + data + ".ark ark:scores").log.contains("CMVN");
  };
  EXPECT_TRUE(warns("--norm-vars=false", "all"));
  EXPECT_FALSE(warns("--norm-vars=false", "centred"));
  EXPECT_TRUE(warns("--norm-means=true --norm-vars=true", "centred"));
  EXPECT_FALSE(warns("--norm-means=false", "all"));
  EXPECT_FALSE(warns("", "all"));
}

// The transform takes a small difference of two large values, which no narrow type can hold.
TEST_F(FineTuning, NnetForwardKeepsTheTransformInFp32) {
  PutFile("transform", "<Nnet> <LinearTransform> 2 3 [\n 1 -1 0\n 0 0 0.001 ] <Splice> 4 2 [ 0 1 ] </Nnet>");
  PutFile("nnet", "<Nnet> <LinearTransform> 1 4 [\n 1 0 1 0 ] </Nnet>");
  PutFile("feats", "empty [ ]\nu [\n 1000.5 1000 -1000\n 1000.25 1000 -1000 ]\n");
  for (const std::string precision : {"bf16", "int8"}) {
    Succeeds("nnet-forward --precision=" + precision +
             " --feature-transform=transform nnet ark:feats ark:scores");
    EXPECT_THAT(ValuesIn("ark:scores"), testing::Pointwise(testing::FloatNear(0.02F), {0.75F, 0.5F}))
        << precision;
  }
}

}  // namespace
}  // namespace senone
