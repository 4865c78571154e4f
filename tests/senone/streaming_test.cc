#include "senone/streaming.h"

#include <omp.h>

#include <cfenv>
#include <cmath>
#include <limits>
#include <thread>

#include "base/scratch.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "support/random_model.h"
#include "support/reference.h"

namespace senone {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Scores = StreamingOptions::Scores;

std::string FaultOf(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "(no error)";
}

// Makes `exp`, a directory as nnet-train leaves it.
class Streaming : public InScratchFolder {
 protected:
  static constexpr int kInputs = 3, kOutputs = 4;

  void SetUp() override {
    InScratchFolder::SetUp();
    std::filesystem::create_directory("exp");
    whole_ =
        Saved("exp/final.feature_transform", kInputs, {{.type = "Splice", .indices = {-1, 2}}, {"AddShift"}});
    for (Layer& layer :
         Saved("exp/final.nnet", 2 * kInputs,
               {{"LstmProjected", 5, {{"CellDim", 6}}}, {"AffineTransform", kOutputs}, {"Softmax"}})
             .layers)
      whole_.Append(std::move(layer));
    PutFile("exp/ali_train_pdf.counts", "[ 10 20 30 40 ]\n");
  }

  Model Saved(const std::string& name, int inputs, const std::vector<LayerSketch>& sketches) {
    Model model = RandomModel(random_, inputs, sketches);
    WriteModel(model, Components(), {}, name);
    return model;
  }

  static HostMatrix Streamed(Stream& stream, const HostMatrix& x, Random& random) {
    std::vector<float> scores;
    const auto keep = [&](const std::vector<float>& ready) {
      scores.insert(scores.end(), ready.begin(), ready.end());
    };
    for (int first = 0, count = 0; first < x.rows; first += count) {
      count = std::min(RandomInt(random, 0, 7), x.rows - first);
      keep(stream.Push(x.Block(first, count, 0, kInputs).values));
    }
    keep(stream.Finish());
    return {static_cast<int>(scores.size()) / kOutputs, kOutputs, scores};
  }

  void ExpectPosteriors(Stream& stream, Random& random, double limit = 1e-5) const {
    const HostMatrix x = RandomMatrix(random, RandomInt(random, 1, 60), kInputs);
    EXPECT_TRUE(
        IsNearInNorm(Streamed(stream, x, random), reference::Network(whole_.layers).Forward(x), limit));
  }

  Random random_{7};
  Model whole_;
};

TEST_F(Streaming, ServesManyStreamsOnMoreThreadsThanEngines) {
  const StreamingModel model("exp", {.max_threads = 3});
  EXPECT_EQ(model.InputDim(), kInputs);
  EXPECT_EQ(model.OutputDim(), kOutputs);
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&, seed = random_()] {
      Random random(seed);
      Stream stream(model);
      for (int utterance = 0; utterance < 40; ++utterance) ExpectPosteriors(stream, random);
    });
  }
}

TEST_F(Streaming, GivesLogLikelihoodsFromADirectoryOrFromFiles) {
  const HostMatrix x = RandomMatrix(random_, 20, kInputs);
  const Matrix64 y = reference::Network(whole_.layers).Forward(x);
  const auto expect = [&](const StreamingModel& model, double prior_scale) {
    Stream stream(model);
    const HostMatrix scores = Streamed(stream, x, random_);
    ASSERT_EQ(scores.rows, x.rows);
    EXPECT_TRUE(IsNear(
        scores, [&](int t, int c) { return std::log(y(t, c)) - prior_scale * std::log(0.1 * (c + 1)); },
        {1e-4}));
  };
  expect(StreamingModel("exp", {.scores = Scores::kLogPosteriors}), 0);
  expect(StreamingModel("exp", {.scores = Scores::kLogLikelihoods}), 1);
  std::filesystem::rename("exp/final.nnet", "no command |");
  expect(StreamingModel("no command |", {.scores = Scores::kLogLikelihoods,
                                         .feature_transform = "exp/final.feature_transform",
                                         .class_frame_counts = "exp/ali_train_pdf.counts",
                                         .prior_scale = 0.5F}),
         0.5);
}

TEST_F(Streaming, AStreamOutlivesItsModel) {
  Stream stream(StreamingModel("exp", {.precision = StreamingOptions::Precision::kBf16}));
  EXPECT_TRUE(stream.Finish().empty());
  ExpectPosteriors(stream, random_, 0.02);
}

TEST_F(Streaming, RunsInInt8) {
  Stream stream(StreamingModel("exp", {.precision = StreamingOptions::Precision::kInt8}));
  ExpectPosteriors(stream, random_, 0.02);
}

TEST_F(Streaming, KeepsToItsDelay) {
  Saved("blstm", kInputs,
        {{.type = "Splice", .indices = {1}}, {"BlstmProjected", kOutputs, {{"CellDim", 5}}}});
  const StreamingModel model("blstm", {.chunk_frames = 4, .look_ahead_frames = 2});
  ASSERT_EQ(model.Delay(), 6);
  Stream stream(model);
  std::vector<std::size_t> ready(12);
  for (std::size_t& frames : ready) frames = stream.Push({1, 2, 3}).size() / kOutputs;
  EXPECT_THAT(ready, testing::ElementsAre(0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 4, 0));
  EXPECT_EQ(stream.Finish().size(), 4 * kOutputs);
}

TEST_F(Streaming, LeavesTheCallersThreadAsItWas) {
  std::jthread([&] {
    omp_set_num_threads(5);
    std::fesetenv(FE_DFL_ENV);
    std::fesetround(FE_UPWARD);
    Stream stream(StreamingModel("exp"));
    stream.Push(std::vector<float>(30, 0.3F));
    stream.Finish();
    EXPECT_THAT(FaultOf([] { StreamingModel("absent"); }), HasSubstr("absent"));
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    EXPECT_EQ(omp_get_max_threads(), 5);
    const volatile float denormal = std::numeric_limits<float>::denorm_min();
    EXPECT_GT(denormal * 2, 0);
  }).join();
}

TEST_F(Streaming, RefusesBadFeaturesAndGoesOn) {
  Stream stream(StreamingModel("exp"));
  EXPECT_THAT(FaultOf([&] { stream.Push({1, 2, 3, 4}); }), HasSubstr("takes 3 a frame"));
  EXPECT_THAT(FaultOf([&] { stream.Push({1, 2, 3, 4, NAN, 6}); }), HasSubstr("NaN"));
  EXPECT_THAT(FaultOf([&] { stream.Push(nullptr, 3); }), HasSubstr("null"));
  ExpectPosteriors(stream, random_);
}

TEST_F(Streaming, NamesTheFileOrOptionAtFault) {
  const auto fault = [](const char* path, const StreamingOptions& options) {
    return FaultOf([&] { StreamingModel(path, options); });
  };
  Saved("averaging", 6, {{"Tanh"}, {"SimpleSentenceAveragingComponent"}});
  const auto names_it =
      HasSubstr("averaging cannot be streamed: component 2 <SimpleSentenceAveragingComponent>");
  EXPECT_THAT(fault("averaging", {.feature_transform = "exp/final.feature_transform"}), names_it);
  EXPECT_THAT(fault("exp", {.feature_transform = "averaging"}), names_it);
  EXPECT_THAT(fault("exp/final.nnet", {.scores = Scores::kLogLikelihoods}),
              AllOf(HasSubstr("class_frame_counts"), HasSubstr("exp/final.nnet")));
  EXPECT_THAT(fault("exp", {.prior_scale = NAN}), HasSubstr("prior_scale"));
  EXPECT_THAT(fault("exp", {.chunk_frames = 0}), HasSubstr("chunk_frames"));
  EXPECT_THAT(fault("exp", {.look_ahead_frames = -1}), HasSubstr("look_ahead_frames"));
  EXPECT_THAT(fault("exp", {.max_threads = -1}), HasSubstr("max_threads"));
  EXPECT_THAT(fault("", {}), HasSubstr("empty"));
}

}  // namespace
}  // namespace senone
