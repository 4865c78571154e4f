#include "nnet/forwarder.h"

#include <cmath>
#include <vector>

#include "nnet/trimming_forwarder.h"
#include "support/device_fixture.h"
#include "support/random_model.h"
#include "support/reference.h"

namespace senone {
namespace {

constexpr int kFeatures = 4;
const LayerSketch kSplice{.type = "Splice", .indices = {-2, 0, 3}};

class Forwarders : public DeviceTest {
 protected:
  std::vector<HostMatrix> RandomUtterances(const std::vector<int>& lengths) {
    std::vector<HostMatrix> utterances;
    utterances.reserve(lengths.size());
    for (const int frames : lengths)
      utterances.push_back(RandomMatrix(random_, frames, frames > 0 ? kFeatures : 0));
    return utterances;
  }

  static std::vector<HostMatrix> Forward(Forwarder& forwarder, const std::vector<HostMatrix>& utterances) {
    std::vector<HostMatrix> outputs;
    const auto receive = [&](MatrixView<const float> y) {
      outputs.push_back({y.rows, y.cols, {y.data, y.data + std::ptrdiff_t{y.rows} * y.cols}});
    };
    for (const HostMatrix& utterance : utterances) forwarder.Add(utterance, receive);
    forwarder.Flush(receive);
    return outputs;
  }

  void ExpectEachAsAlone(Forwarder& forwarder, const Model& model, const std::vector<int>& lengths,
                         double limit) {
    const std::vector<HostMatrix> utterances = RandomUtterances(lengths),
                                  outputs = Forward(forwarder, utterances);
    const reference::Network alone(model.layers);
    ASSERT_EQ(outputs.size(), utterances.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      ASSERT_EQ(outputs[i].rows, CeilDiv(lengths[i], TimingOf(model.layers).stride)) << "utterance " << i;
      if (lengths[i] == 0) continue;
      ASSERT_TRUE(IsNearInNorm(outputs[i], alone.Forward(utterances[i]), limit)) << "utterance " << i;
    }
  }
};

TEST_P(Forwarders, GiveEachUtteranceWhatItGivesAlone) {
  for (const std::vector<LayerSketch>& sketches : std::vector<std::vector<LayerSketch>>{
           {},
           {{"Softmax"}},
           {kSplice,
            {"AddShift"},
            {"Rescale"},
            {"AffineTransform", 9},
            {"Sigmoid"},
            {"Dropout"},
            {"AffineTransform", 6},
            {"Softmax"}},
           {kSplice, kSplice, {"LinearTransform", 7}, kSplice},
           {{"LstmProjected", 5, {{"CellDim", 6}}}, {"CuRecurrent", 7}},
           {kSplice, {"BlstmProjected", 6, {{"CellDim", 5}}}, {"AffineTransform", 6}, {"Softmax"}},
           {StridedSpliceAt(3, {-1, 0, 1}), {"Rescale"}},
           {kSplice,
            {"AffineTransform", 8},
            StridedSpliceAt(2, {0, 1}),
            FactoredLayer(16, 3),
            StridedSpliceAt(2, {0})},
           {StridedSpliceAt(3, {0, 4}), {"BlstmProjected", 6, {{"CellDim", 5}}}, {"CuRecurrent", 7}},
           {{"Lstm", 5}, StridedSpliceAt(2, {-1, 1}), Bypassing(10, {{"Lstm", 10}})}}) {
    const Model model = RandomModel(random_, kFeatures, sketches);
    SCOPED_TRACE(TypeNames(model));
    for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
      const auto forwarder = Forwarder::Create(device(), precision, kFeatures, model.layers);
      for (const std::vector<int>& lengths :
           std::vector<std::vector<int>>{{3, 0, 17, 1, 8, 8, 2, 1, 5, 0}, {}, {0}, {1}, {6, 6, 6}})
        ExpectEachAsAlone(*forwarder, model, lengths, precision == Precision::kBf16 ? 0.02 : 1e-5);
    }
  }
}

// More frames than a batch of a feed-forward network takes, and more utterances than a batch has streams.
TEST_P(Forwarders, KeepTheOrderOfManyUtterances) {
  std::vector<int> lengths(device().IsGpu() ? 6000 : 1500);  // Enough for several batches.
  for (int& frames : lengths) frames = RandomInt(random_, 0, 12);
  for (const char* type : {"AffineTransform", "Lstm"}) {
    const Model model = RandomModel(random_, kFeatures, {kSplice, {type, 3}});
    ExpectEachAsAlone(*Forwarder::Create(device(), Precision::kFp32, kFeatures, model.layers), model, lengths,
                      2e-5);
  }
}

// On a CPU a recurrence takes its inputs in slices of time, and the layers above it get batches of their own.
TEST_P(Forwarders, GiveTheSameInSlicesAndStages) {
  for (const LayerSketch& recurrent : std::vector<LayerSketch>{{"LstmProjected", 5, {{"CellDim", 6}}},
                                                               {"BlstmProjected", 6, {{"CellDim", 5}}},
                                                               {"Lstm", 7},
                                                               {"CuRecurrent", 7}}) {
    const Model model =
        RandomModel(random_, kFeatures, {kSplice, recurrent, {"AffineTransform", 6}, {"Softmax"}});
    SCOPED_TRACE(TypeNames(model));
    for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
      const auto forwarder = CreateTrimmingForwarder(device(), precision, {}, kFeatures, model.layers);
      for (const std::vector<int>& lengths : {{500}, {300, 0, 290, 1, 170, 130, 310}, std::vector(250, 3)})
        ExpectEachAsAlone(*forwarder, model, lengths, precision == Precision::kBf16 ? 0.02 : 2e-5);
    }
  }
}

TEST_P(Forwarders, RunStridesAndBypassesInStagesAndInInt8) {
  const Model model = RandomModel(random_, kFeatures,
                                  {kSplice,
                                   {"AffineTransform", 16},
                                   StridedSpliceAt(3, {-1, 0, 1}),
                                   FactoredLayer(48, 16),
                                   {"Lstm", 16},
                                   {"AffineTransform", 6}});
  for (const Precision precision : {Precision::kFp32, Precision::kInt8}) {
    device().AllowInt8(precision == Precision::kInt8);
    ExpectEachAsAlone(*CreateTrimmingForwarder(device(), precision, {}, kFeatures, model.layers), model,
                      {300, 0, 29, 1, 1000, 131}, precision == Precision::kInt8 ? 0.08 : 2e-5);
  }
}

TEST_P(Forwarders, TakeTheLogarithmAndThenSubtractPriors) {
  const std::vector<float> log_priors = {-1, -2, 0.5F, -4, 0};
  for (const char* last : {"Softmax", "Sigmoid"}) {
    const Model model = RandomModel(random_, kFeatures, {{"AffineTransform", 5}, {last}});
    const std::vector<HostMatrix> x = RandomUtterances({7});
    const Matrix64 y = reference::Network(model.layers).Forward(x[0]);
    for (const bool apply_log : {false, true}) {
      const auto forwarder =
          Forwarder::Create(device(), Precision::kFp32, kFeatures, model.layers, {apply_log, log_priors});
      const auto expected = [&](int t, int c) {
        return (apply_log ? std::log(y(t, c)) : y(t, c)) - log_priors[c];
      };
      EXPECT_TRUE(IsNear(Forward(*forwarder, x).at(0), expected, {1e-5}))
          << last << ", logarithm: " << apply_log;
    }
  }
}

TEST_P(Forwarders, FloorTheLogarithmAsKaldiDoes) {
  const Model model = RandomModel(random_, 2, {{"Softmax"}});
  const auto forwarder = Forwarder::Create(device(), Precision::kFp32, 2, model.layers, {.apply_log = true});
  const HostMatrix scores = Forward(*forwarder, {{1, 2, {500, -500}}}).at(0);
  EXPECT_TRUE(IsNear(scores, [](int /*t*/, int c) { return c == 0 ? 0 : std::log(1e-20); }, {1e-4}));
}

INSTANTIATE_ON_EACH_DEVICE(Forwarders);

}  // namespace
}  // namespace senone
