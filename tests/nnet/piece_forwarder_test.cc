#include "nnet/piece_forwarder.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "cumatrix/host_rows.h"
#include "cumatrix/measuring_device.h"
#include "nnet/component.h"
#include "support/device_fixture.h"
#include "support/random_model.h"
#include "support/reference.h"

namespace senone {
namespace {

constexpr int kPieceInputs = 4;

LayerSketch SpliceAt(std::vector<int> offsets) { return {.type = "Splice", .indices = std::move(offsets)}; }
LayerSketch Projected(const char* type) { return {type, 6, {{"CellDim", 5}}}; }

// Its networks lag by 2, 0 and 1 frames.
LayerSketch UnevenBranches() {
  const LayerSketch inner{"ParallelComponent", 2, {}, {}, {{1, {SpliceAt({-1, 1})}}}};
  return {"ParallelComponent",
          9,
          {},
          {},
          {{2, {{"Lstm", 2}, SpliceAt({-1, 2}), {"Lstm", 3}}}, {1, {{"CuRecurrent", 4}}}, {1, {inner}}}};
}

Matrix64 RowsFrom(const Matrix64& x, int first, int count) {
  return Tabulate64(count, x.cols, [&](int t, int c) { return x(first + t, c); });
}

class PieceForwarders : public DeviceTest {
 protected:
  // Pushes two utterances in turn, in pieces of up to `most` frames, and returns the outputs of the first.
  HostMatrix InPieces(const Model& model, const PieceOptions& options, const HostMatrix& x, int most,
                      Precision precision = Precision::kFp32) {
    SharedParameters parameters;
    PieceForwarder forwarder(device(), precision, kPieceInputs, model.layers, options, parameters);
    PieceState state = forwarder.Start(), other = forwarder.Start();
    HostMatrix y;
    const auto keep = [&](MatrixView<const float> rows) { AppendRows(rows, y); };
    for (int pushed = 0; pushed < x.rows;) {
      const HostMatrix noise = RandomMatrix(random_, RandomInt(random_, 0, 6), kPieceInputs);
      forwarder.Push(other, ViewOf(noise), [](MatrixView<const float> rows) { EXPECT_GT(rows.rows, 0); });
      const int count = std::min(RandomInt(random_, most / 2, most), x.rows - pushed);
      forwarder.Push(state, ViewOf(x).Rows(pushed, count), keep);
      pushed += count;
      EXPECT_GE(y.rows * TimingOf(model.layers).stride + options.margins.before, pushed - forwarder.Delay());
    }
    forwarder.Finish(state, keep);
    EXPECT_EQ(y.rows, forwarder.OutputRows(x.rows));
    return y;
  }

  void ExpectAnyCuttingGives(const Matrix64& expected, const Model& model, const PieceOptions& options,
                             const HostMatrix& x) {
    for (const int most : {1, 3, 11, 2 * x.rows}) {
      const HostMatrix y = InPieces(model, options, x, most);
      ASSERT_EQ(y.rows, expected.rows);
      EXPECT_TRUE(IsNearInNorm(y, expected, 1e-5)) << x.rows << " frames, pieces of up to " << most;
    }
    EXPECT_TRUE(IsNearInNorm(InPieces(model, options, x, 5, Precision::kBf16), expected, 0.03));
  }
};

TEST_P(PieceForwarders, GiveWhatTheWholeUtteranceGives) {
  for (const std::vector<LayerSketch>& sketches : std::vector<std::vector<LayerSketch>>{
           {},
           {{"AddShift"},
            SpliceAt({-2, 0, 3}),
            {"Rescale"},
            {"AffineTransform", 9},
            {"Sigmoid"},
            {"Softmax"}},
           {SpliceAt({2, 5}), SpliceAt({-4, -3}), {"LinearTransform", 7}, {"Tanh"}, SpliceAt({-1, 1})},
           {Projected("LstmProjected"), {"CuRecurrent", 7}, {"RecurrentComponent", 3}},
           {SpliceAt({5}), {"Lstm", 5}, SpliceAt({-3, 2}), Projected("LstmProjected"), {"Softmax"}},
           {UnevenBranches()},
           {SpliceAt({1}), UnevenBranches(), SpliceAt({-1, 1}), {"Lstm", 3}},
           {StridedSpliceAt(3, {0})},
           {{"AddShift"}, StridedSpliceAt(5, {1, 2}), {"Lstm", 3}},
           {{"Lstm", 4}, StridedSpliceAt(2, {-3, 1}), {"CuRecurrent", 4}, StridedSpliceAt(3, {-1, 0, 2})},
           {FactoredLayer(4, 3)},
           {StridedSpliceAt(3, {-1, 1}), FactoredLayer(8, 3), FactoredLayer(8, 8), {"Softmax"}},
           {Bypassing(4, {{"Lstm", 4}}), Bypassing(4, {FactoredLayer(4, 2), {"Lstm", 4}})},
           {StridedSpliceAt(2, {1}), UnevenBranches()}}) {
    const Model model = RandomModel(random_, kPieceInputs, sketches);
    SCOPED_TRACE(TypeNames(model));
    for (const int frames : {1, 2, 37}) {
      const HostMatrix x = RandomMatrix(random_, frames, kPieceInputs);
      ExpectAnyCuttingGives(reference::Network(model.layers).Forward(x), model, {}, x);
    }
  }
}

TEST_P(PieceForwarders, CutUpAPushThatIsLongerThanABatch) {
  const Model model = RandomModel(random_, kPieceInputs, {SpliceAt({-2, 3}), {"Lstm", 3}, SpliceAt({-1, 1})});
  const HostMatrix x = RandomMatrix(random_, device().IsGpu() ? 17000 : 1100, kPieceInputs);
  EXPECT_TRUE(
      IsNearInNorm(InPieces(model, {}, x, 2 * x.rows), reference::Network(model.layers).Forward(x), 1e-5));
}

TEST_P(PieceForwarders, RunStridesAndBypassesInLongPushesAndInInt8) {
  const Model model = RandomModel(random_, kPieceInputs,
                                  {FactoredLayer(4, 8),
                                   {"AffineTransform", 16},
                                   StridedSpliceAt(3, {-1, 0, 1}),
                                   FactoredLayer(48, 16),
                                   {"AffineTransform", 6}});
  const HostMatrix x = RandomMatrix(random_, device().IsGpu() ? 26000 : 1300, kPieceInputs);
  const Matrix64 expected = reference::Network(model.layers).Forward(x);
  EXPECT_TRUE(IsNearInNorm(InPieces(model, {}, x, 2 * x.rows), expected, 1e-5));
  device().AllowInt8(true);
  EXPECT_TRUE(IsNearInNorm(InPieces(model, {}, x, 200, Precision::kInt8), expected, 0.08));
}

TEST_P(PieceForwarders, EndTheMarginsBelowTheFirstRecurrentLayer) {
  const Margins margins{3, 2};
  const HostMatrix x = RandomMatrix(random_, 25, kPieceInputs);
  for (const std::vector<LayerSketch>& upper :
       std::vector<std::vector<LayerSketch>>{{}, {{"Lstm", 3}, SpliceAt({-1, 1})}, {UnevenBranches()}}) {
    std::vector<LayerSketch> sketches = {SpliceAt({-2, 1}), {"AffineTransform", 2}, SpliceAt({-2, 3})};
    sketches.insert(sketches.end(), upper.begin(), upper.end());
    const Model model = RandomModel(random_, kPieceInputs, sketches);
    const reference::Network whole(model.layers);
    const Matrix64 trimmed = RowsFrom(whole.Forward(whole.layers.first(3), x), margins.before, 20);
    ExpectAnyCuttingGives(whole.Forward(whole.layers.subspan(3), trimmed), model, {.margins = margins}, x);
  }
}

// Each BLSTM sees the chunk and its look-ahead, after the frames of earlier chunks as it saw them then. Its
// backward direction cannot tell that those are there, and its forward direction gets its state from them.
Matrix64 LatencyControlled(const reference::Network& network, const Matrix64& x, LatencyControl latency) {
  std::vector<Matrix64> inputs;  // Of each layer, and last the outputs.
  inputs.emplace_back(x);
  for (const Layer& layer : network.layers) inputs.emplace_back(x.rows, layer.output_dim);
  for (int first = 0; first < x.rows; first += latency.chunk) {
    const int end = std::min(first + latency.chunk + latency.look_ahead, x.rows);
    for (int i = 0; i < std::ssize(network.layers); ++i) {
      const Matrix64 y = network.Forward(i, RowsFrom(inputs[i], 0, end));
      const std::ptrdiff_t kept = std::ptrdiff_t{first} * y.cols;
      std::copy(y.values.begin() + kept, y.values.end(), inputs[i + 1].values.begin() + kept);
    }
  }
  return inputs.back();
}

TEST_P(PieceForwarders, RunBidirectionalLayersWithLatencyControl) {
  const Model model = RandomModel(
      random_, kPieceInputs,
      {Projected("BlstmProjected"), {"Lstm", 4}, Projected("BlstmProjected"), {"Lstm", 3}, {"Softmax"}});
  const reference::Network network(model.layers);
  const HostMatrix x = RandomMatrix(random_, 29, kPieceInputs);
  for (const LatencyControl latency : {LatencyControl{6, 3}, {1, 4}, {7, 0}})
    ExpectAnyCuttingGives(LatencyControlled(network, x, latency), model, {.latency = latency}, x);
  ExpectAnyCuttingGives(network.Forward(x), model, {.latency = LatencyControl{4, x.rows}}, x);
}

// The chunk and the look-ahead count the network's input frames.
TEST_P(PieceForwarders, ControlLatencyAboveAStride) {
  const Model model = RandomModel(random_, kPieceInputs,
                                  {StridedSpliceAt(3, {-1, 0, 1}), Projected("BlstmProjected"), {"Lstm", 3}});
  const HostMatrix x = RandomMatrix(random_, 58, kPieceInputs);
  const Matrix64 strided = reference::Network(model.layers).Forward(0, x);
  const reference::Network upper(std::span(model.layers).subspan(1));
  for (const auto& [given, above] :
       {std::pair<LatencyControl, LatencyControl>{{12, 6}, {4, 2}}, {{4, 5}, {2, 1}}})
    ExpectAnyCuttingGives(LatencyControlled(upper, strided, above), model, {.latency = given}, x);
}

TEST_P(PieceForwarders, TellWhetherTheDeviceFoundTheOutputsFinite) {
  const Model model = RandomModel(random_, kPieceInputs, {{"Rescale"}});
  const ScoreOptions checked{.check_finite = true};
  SharedParameters parameters;
  PieceForwarder pieces(device(), Precision::kFp32, kPieceInputs, model.layers, {checked}, parameters);
  const auto whole = Forwarder::Create(device(), Precision::kFp32, kPieceInputs, model.layers, checked);
  for (const float value : {1.0F, NAN, INFINITY, 2.0F}) {
    HostMatrix x = RandomMatrix(random_, 9, kPieceInputs);
    x(7, 2) = value;
    std::vector<bool> found;
    PieceState state = pieces.Start();
    pieces.Push(state, ViewOf(x), [&](auto /*rows*/) { found.push_back(pieces.FoundFinite()); });
    whole->RunJoined(x, std::vector{x.rows}, [&](auto /*rows*/) { found.push_back(whole->FoundFinite()); });
    EXPECT_EQ(found, std::vector<bool>(2, std::isfinite(value))) << value;
  }
}

INSTANTIATE_ON_EACH_DEVICE(PieceForwarders);

TEST(PieceForwarder, StatesItsDelayAndSharesItsWeights) {
  Random random(3);
  const Model model = RandomModel(random, kPieceInputs,
                                  {SpliceAt({3}),
                                   UnevenBranches(),
                                   Projected("BlstmProjected"),
                                   Projected("BlstmProjected"),
                                   {"AffineTransform", 4000}});
  const PieceOptions options{.latency = LatencyControl{10, 5}};
  MeasuringDevice first_device, second_device;
  SharedParameters parameters;
  const PieceForwarder first(first_device, Precision::kFp32, kPieceInputs, model.layers, options, parameters);
  const PieceForwarder second(second_device, Precision::kFp32, kPieceInputs, model.layers, options,
                              parameters);
  EXPECT_EQ(first.Delay(), 3 + 2 + (10 + 5 - 1));
  EXPECT_LT(50 * second_device.BytesInUse(), first_device.BytesInUse());
}

TEST(PieceForwarder, CountsItsDelayInInputFrames) {
  Random random(3);
  const Model model = RandomModel(random, kPieceInputs,
                                  {SpliceAt({1}), StridedSpliceAt(3, {-1, 2}), FactoredLayer(8, 3),
                                   StridedSpliceAt(2, {0}), FactoredLayer(8, 3)});
  MeasuringDevice device;
  SharedParameters parameters;
  EXPECT_EQ(PieceForwarder(device, Precision::kFp32, kPieceInputs, model.layers, {}, parameters).Delay(),
            1 + 2 + 3 + 6);
  EXPECT_EQ(TimingOf(model.layers), (Timing{.left = 1 + 3 + 6, .right = 1 + 2 + 3 + 6, .stride = 6}));
}

TEST(PieceForwarder, NamesWhatNeedsTheWholeUtterance) {
  Random random(4);
  const auto obstacle = [&](const std::vector<LayerSketch>& sketches, int inputs = kPieceInputs) {
    return ObstacleToPieces(RandomModel(random, inputs, sketches).layers, {}).value_or("");
  };
  EXPECT_EQ(obstacle({{"Tanh"}, Projected("BlstmProjected")}),
            "component 2 <BlstmProjected> runs backward in time");
  EXPECT_EQ(obstacle({{"Lstm", 3, {{"LastOutputOnly", 1}}}}), "component 1 <Lstm> needs the whole utterance");
  EXPECT_EQ(obstacle({{"ParallelComponent", 4, {}, {}, {{4, {{"SimpleSentenceAveragingComponent"}}}}}}),
            "component 1 <ParallelComponent>: nested network 1: component 1 "
            "<SimpleSentenceAveragingComponent> needs the whole utterance");
  for (const std::vector<LayerSketch>& sketches : IntricateSpecimens()) {
    const std::string& type = sketches.back().type;
    if (type.contains("Sentence") || type == "MultiBasisComponent") {
      EXPECT_THAT(obstacle(sketches, kSpecimenInputs), testing::HasSubstr(type));
    } else {
      EXPECT_EQ(obstacle(sketches, kSpecimenInputs), "");
    }
  }
}

}  // namespace
}  // namespace senone
