// How nnet-forward behaves in a pipeline, and with utterances that are too long for a batch.
#include "bin/programs.h"
#include "io/table_writer.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "support/random_model.h"
#include "support/reference.h"

namespace senone {
namespace {

class ForwardProgram : public InScratchFolder {
 protected:
  static constexpr int kInputs = 2;

  void MakeModel(int outputs) {
    model_ = RandomModel(
        random_, kInputs,
        {{.type = "Splice", .indices = {-1, 2}}, {"Lstm", 3}, {"AffineTransform", outputs}, {"Softmax"}});
    WriteModel(model_, Components(), {}, "nnet");
  }

  // The keys are u0, u1 and so on.
  std::vector<HostMatrix> MakeFeatures(const std::string& wspecifier, const std::vector<int>& lengths) {
    std::vector<HostMatrix> utterances;
    TableWriter writer(wspecifier);
    for (const int frames : lengths) {
      const std::string key = fmt::format("u{}", utterances.size());
      writer.Write(key, ViewOf(utterances.emplace_back(RandomMatrix(random_, frames, kInputs))));
    }
    writer.Commit();
    return utterances;
  }

  void ExpectScoresOf(const std::vector<HostMatrix>& utterances, const std::string& rspecifier) const {
    TableReader reader(rspecifier);
    HostMatrix scores;
    for (const HostMatrix& x : utterances) {
      ASSERT_TRUE(reader.NextMatrix(scores));
      EXPECT_TRUE(IsNearInNorm(scores, reference::Network(model_.layers).Forward(x), 1e-5))
          << reader.Where(reader.Key());
    }
    EXPECT_FALSE(reader.NextMatrix(scores));
  }

  Random random_{5};
  Model model_;
};

TEST_F(ForwardProgram, WritesLongUtterancesAmongShortOnesToEveryKindOfTable) {
  MakeModel(3);
  const std::vector<HostMatrix> utterances = MakeFeatures("ark:feats", {5, 9000, 8500, 7});
  PutFile("places", "u0 a\nu1 b\nu2 c\nu3 d\n");
  for (const auto& [to, from] : std::map<std::string, std::string>{{"ark,t:text", "ark:text"},
                                                                   {"ark,scp:binary,index", "scp:index"},
                                                                   {"scp:places", "scp:places"},
                                                                   {"htk,scp:folder,list", "htk:list"}}) {
    EXPECT_THAT(Succeeds("nnet-forward nnet ark:feats " + to).log,
                testing::ContainsRegex("Done 4 files.*\n.*Real-time factor .* for 175.12 s of speech\n$"));
    ExpectScoresOf(utterances, from);
  }
}

TEST_F(ForwardProgram, DoesNotHoldALongUtterancesOutputs) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's own memory is beyond the limit";
#endif
  MakeModel(9000);
  MakeFeatures("ark:feats", {12000});  // 432 MB of outputs.
  EXPECT_EQ(Succeeds("(ulimit -d 300000; nnet-forward nnet ark:feats ark:-) | wc -c").out, "432000018\n");
}

TEST_F(ForwardProgram, EndsQuietlyWhenItsReaderGoesAway) {
  MakeModel(500);
  MakeFeatures("ark:feats", {9000});
  EXPECT_THAT(Succeeds("(nnet-forward nnet ark:feats ark:-; echo $? >status) | head -c 10").log,
              testing::Not(testing::HasSubstr("ERROR")));
  EXPECT_EQ(FileBytes("status"), "141\n");
}

// The writer of the features goes on only when the first scores have come out.
TEST_F(ForwardProgram, PassesOnWhatItHasWhenItsInputPauses) {
  MakeModel(3);
  Succeeds("mkfifo answered");
  PutFile("script", "u0 first:3\nu1 cat answered second | tail -c +4 |\n");
  for (const std::string kind : {"ark", "ark,t"}) {
    const HostMatrix first = MakeFeatures(kind + ":first", {6})[0],
                     second = MakeFeatures(kind + ":second", {4})[0];
    for (const char* features : {"'ark:cat first answered second |'", "scp:script"}) {
      Succeeds(fmt::format(
          "timeout 60 nnet-forward nnet {} ark,t:- | (read -r key; : >answered; echo \"$key\"; cat) >scores",
          features));
      ExpectScoresOf({first, second}, "ark:scores");
    }
  }
}

}  // namespace
}  // namespace senone
