// Each component's forward pass against float64, and its gradients against finite differences of that.
#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "nnet/gradient_checks.h"
#include "nnet/registry.h"
#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/network_runner.h"
#include "support/random_model.h"

namespace senone {
namespace {

using Sketches = std::vector<LayerSketch>;

constexpr int kInputs = kSpecimenInputs;

// Without the clip that makes the backward pass something other than the gradient.
LayerSketch Projected(std::string type, int outputs, float cells) {
  return {std::move(type), outputs, {{"CellDim", cells}, {"DiffClip", 0}}};
}

const std::vector<Sketches> kPlainNetworks = {
    {{"AffineTransform", 7}},
    {{"LinearTransform", 3}},
    {{"Sigmoid"}},
    {{"Tanh"}},
    {{"Relu"}},
    {{"ParametricRelu", 0, {{"AlphaLearnRateCoef", 1}, {"BetaLearnRateCoef", 1}}}},
    {{"Softmax"}},
    {{"HiddenSoftmax"}},
    {{"Dropout", 0, {{"DropoutRate", 0}}}},
    {{"AddShift"}},
    {{"Rescale"}},
    {{"LayerNorm"}},
    {{"LengthNormComponent"}},
    {{"SparseLinearity", 4}},
    {{"Sigmoid"}, {"Log"}},
    {{"Softmax"}, {"KlHmm", 4}},
    {{.type = "Splice", .indices = {-2, -1, 0, 1, 2}}},
    {{.type = "Splice", .indices = {9, 1, 1, -3, -9}}},
    {{"CuRecurrent", 6}},
    {{"RecurrentComponent", 6}},
    {{"Lstm", 3}},
    // Directions count forward, reverse, both; activations linear, sigmoid, tanh, relu.
    {{"Lstm", 3, {{"Peepholes", 1}, {"Direction", 1}}}},
    {{"Lstm", 6, {{"CellDim", 4}, {"Direction", 2}}}},
    {{"Lstm", 3, {{"InputActivation", 0}, {"GateActivation", 2}, {"OutputActivation", 1}}}},
    {{"Lstm", 3, {{"InputActivation", 3}, {"OutputActivation", 0}, {"Peepholes", 1}}}},
    {{"Lstm", 3, {{"InputActivation", 1}, {"OutputActivation", 3}}}},
    {{"Lstm", 3, {{"LastOutputOnly", 1}}}},
    {{"Lstm", 4, {{"LastOutputOnly", 1}, {"Direction", 2}, {"CellDim", 3}}}},
    {Projected("LstmProjected", 3, 4)},
    {Projected("BlstmProjected", 6, 4)},
    {Projected("BlstmProjected", 16, 2)},
    // Activations that products absorb both ways, one way or not at all. Relu comes early, before rounding
    // could move a value across its kink.
    {{"AffineTransform", 6},
     {"Relu"},
     {"AffineTransform", 4},
     {"Tanh"},
     {"LinearTransform", 7},
     {"Sigmoid"},
     {"AffineTransform", 3}},
    {{"AffineTransform", 6}, {"Tanh"}, {"Relu"}, {"Sigmoid"}, {"AffineTransform", 4}, {"Sigmoid"}},
    // Softmax in the middle, and layers in each other's company.
    {{"AffineTransform", 6}, {"Softmax"}, {"AffineTransform", 4}, {"Softmax"}},
    {{"Lstm", 3},
     {.type = "Splice", .indices = {-1, 2}},
     Projected("BlstmProjected", 4, 3),
     {"Tanh"},
     {"AffineTransform", 2}},
    {Projected("LstmProjected", 3, 4), Projected("LstmProjected", 2, 3), {"CuRecurrent", 3}}};

// Widths of 8 and 16 take the paths that move eight values at a time.
const std::vector<Sketches> kStridesAndBypasses = {
    {StridedSpliceAt(1, {-1, 2})},
    {StridedSpliceAt(2, {0})},
    {StridedSpliceAt(4, {9, 1, 1, -3, -9})},
    {{"LinearTransform", 16}, StridedSpliceAt(3, {-2, -1, 0, 1, 2, 3, 4, 5, 6, 7})},
    {StridedSpliceAt(2, {-1, 0}), {"AffineTransform", 8}, StridedSpliceAt(2, {0, 1}), FactoredLayer(16, 8)},
    {StridedSpliceAt(3, {0, 1}), Projected("BlstmProjected", 4, 3), {"CuRecurrent", 3}},
    {StridedSpliceAt(2, {-1}),
     {"Lstm", 3, {{"Direction", 1}}},
     {"SimpleSentenceAveragingComponent", 0, {{"GradientBoost", 1}}}},
    {{"Lstm", 3}, StridedSpliceAt(2, {0, 1}), {"RecurrentComponent", 3}},
    {FrozenBatchNorm()},
    {{"AffineTransform", 16}, {"Relu"}, FrozenBatchNorm(4)},
    // The additions are made by the layers at the ends, by neither, or by one of them.
    {Bypassing(6,
               {{"AffineTransform", 6}, {"Relu"}, FrozenBatchNorm(), {"Dropout", 0, {{"DropoutRate", 0}}}})},
    {{"LinearTransform", 8}, Bypassing(8, {{"LinearTransform", 8}, FrozenBatchNorm()}, 2)},
    {Bypassing(6, {{"Tanh"}, {"AffineTransform", 6}, {"Sigmoid"}})},
    {Bypassing(6, {{"Relu"}, FrozenBatchNorm()})},
    {Bypassing(6, {{"Dropout", 0, {{"DropoutRate", 0}}}})},
    {Bypassing(6, {Bypassing(6, {{"AffineTransform", 6}}), {"Lstm", 6}}, 0)}};

const std::vector<Sketches> kNetworks = [] {
  std::vector<Sketches> networks = IntricateSpecimens();
  networks.insert(networks.begin(), kPlainNetworks.begin(), kPlainNetworks.end());
  networks.insert(networks.end(), kStridesAndBypasses.begin(), kStridesAndBypasses.end());
  return networks;
}();

// With zeros in the padding.
Matrix64 ExpectedOutputs(const reference::Network& network, const BatchRows& batch, const Matrix64& x) {
  const BatchRows above = batch.Above(TimingOf(network.layers).stride);
  const std::vector<std::vector<int>> inputs = batch.Utterances(), outputs = above.Utterances();
  Matrix64 y(above.shape.Rows(), network.layers.back().output_dim);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Matrix64 alone = network.Forward(PickRows(x, inputs[i]));
    for (int t = 0; t < alone.rows; ++t) {
      for (int c = 0; c < alone.cols; ++c) y(outputs.at(i).at(t), c) = alone(t, c);
    }
  }
  return y;
}

// Up to 256 values within +-1, exact in bfloat16. None is 0 or equals another, where a maximum has a kink.
HostMatrix DistinctValues(Random& random, int rows, int cols) {
  HostMatrix grid = Tabulate(2, 128, [](int r, int c) { return (r == 0 ? 1 : -1) * (c + 1) / 128.0; });
  std::ranges::shuffle(grid.values, random);
  return Tabulate(rows, cols, [&](int r, int c) { return grid.values.at(r * cols + c); });
}

class ComponentPasses : public DeviceTest {
 protected:
  template <class T>
  void CheckForward(const Model& model, double limit) {
    // One network for all shapes, so that each batch finds the last one's values in its memory.
    NetworkRunner<T> runner(device(), model.layers);
    for (const BatchShape shape : {BatchShape{7, 3}, {4, 70}, {1, 9}, {13, 1}}) {
      const int stride = TimingOf(model.layers).stride;
      const BatchRows batch = BatchRows::Ragged(shape, random_, stride);
      const std::vector<int> frames = batch.Above(stride).Frames();
      const HostMatrix x = RandomNarrowMatrix(random_, shape.Rows(), kInputs, 2);
      const HostMatrix y = runner.Propagate(BatchOnDevice(device(), batch).Scoring(), x);
      const Matrix64 expected = ExpectedOutputs(reference::Network(model.layers), batch, x);
      EXPECT_TRUE(IsNearInNorm(PickRows(y, frames), PickRows(expected, frames), limit))
          << shape.steps << " steps of " << shape.streams << " streams";
    }
  }

  template <class T>
  reference::Tensors Gradients(const Model& model, const BatchRows& batch, const HostMatrix& x,
                               const HostMatrix& dy) {
    const BatchOnDevice on_device(device(), batch);
    NetworkRunner<T> runner(device(), model.layers);
    runner.Propagate(on_device.Training(), x);
    return runner.Gradients(on_device.Training(), dy);
  }
};

TEST(ComponentTable, HoldsEveryType) {
  std::set<std::string> tested;
  for (const Sketches& sketches : kNetworks) tested.insert(sketches.back().type);
  for (const LayerType* type : Components().types) EXPECT_THAT(tested, testing::Contains(type->name));
}

TEST_P(ComponentPasses, Forward) {
  for (const Sketches& sketches : kNetworks) {
    const Model model = RandomModel(random_, kInputs, sketches);
    SCOPED_TRACE(TypeNames(model));
    CheckForward<float>(model, 1e-5);
    CheckForward<Bf16>(model, 0.02);
  }
}

// The network's input is the identity matrix. So the first layer's weights are the inputs of those under
// test, one for each row and column, and their gradient is the derivative that is passed down.
TEST_P(ComponentPasses, GradientsOfParametersAndInputs) {
  const BatchRows unstrided = BatchRows::Ragged({6, 4}, random_);
  const HostMatrix x = Identity(unstrided.shape.Rows());
  for (Sketches sketches : kNetworks) {
    sketches.insert(sketches.begin(),
                    {{"LinearTransform", kInputs}, {"AddShift"}});  // The second stops fusion.
    Model model = RandomModel(random_, x.cols, sketches);
    model.layers[0].tensors["linearity"] = DistinctValues(random_, kInputs, x.cols);
    model.layers[1].tensors["shift"] = HostMatrix::Zeros(1, kInputs);
    SCOPED_TRACE(TypeNames(model));
    const int stride = TimingOf(model.layers).stride;
    const BatchRows batch = stride == 1 ? unstrided : BatchRows::Ragged({12, 2}, random_, stride);
    const HostMatrix dy = RandomDerivative(random_, batch.Above(stride), model.OutputDim());
    reference::Network exact(model.layers);
    reference::Tensors expected =
        exact.Gradients([&] { return SumOfProducts(ExpectedOutputs(exact, batch, x), dy); });
    const std::set<std::string> never_trained = {"counts", "mask", "mean", "variance", "visible_bias"};
    std::erase_if(expected, [&](const auto& entry) { return never_trained.contains(entry.first.second); });
    ExpectNear(Gradients<float>(model, batch, x, dy), expected, 3e-5);
    ExpectNear(Gradients<Bf16>(model, batch, x, dy), expected, 0.12);
  }
}

TEST_P(ComponentPasses, DerivativesPassThroughFrozenLayers) {
  const LayerSketch frozen{"AffineTransform", 4, {{"LearnRateCoef", 0}, {"BiasLearnRateCoef", 0}}};
  const Model model =
      RandomModel(random_, kInputs, {frozen, {"Tanh"}, {"LinearTransform", 3}, {"Sigmoid"}, frozen});
  const BatchRows batch = BatchRows::Full({1, 9});
  const HostMatrix x = RandomMatrix(random_, 9, kInputs),
                   dy = RandomDerivative(random_, batch, model.OutputDim());
  reference::Network exact(model.layers);
  reference::Tensors expected = exact.Gradients([&] { return SumOfProducts(exact.Forward(x), dy); });
  std::erase_if(expected, [](const auto& entry) { return entry.first.first != 2; });
  ExpectNear(Gradients<float>(model, batch, x, dy), expected, 3e-5);
}

TEST_P(ComponentPasses, DropoutDropsItsShareByTheStepsKey) {
  const Model model = RandomModel(random_, 200, {{"Dropout", 0, {{"DropoutRate", 0.75F}}}});
  const BatchRows batch = BatchRows::Full({1, 100});
  const HostMatrix ones = Filled(100, 200, 1);
  NetworkRunner<Bf16> runner(device(), model.layers);
  const auto outputs = [&](std::uint32_t key) {
    return runner.Propagate(BatchOnDevice(device(), batch, key).Training(), ones);
  };

  const HostMatrix y = outputs(1);
  EXPECT_THAT(y.values, testing::Each(testing::AnyOf(0, 4)));
  EXPECT_NEAR(std::ranges::count(y.values, 0) / 20000.0, 0.75, 0.015);
  EXPECT_NE(y.Block(0, 1, 0, 200), y.Block(1, 1, 0, 200));
  EXPECT_EQ(outputs(1), y);
  EXPECT_NEAR(SumOfProducts(y, outputs(2)) / 20000, 1, 0.1);  // As independent masks give.
  EXPECT_EQ(runner.Propagate(BatchOnDevice(device(), batch).Scoring(), ones), ones);
}

TEST_P(ComponentPasses, DropoutLayersHaveTheirOwnMasksAndUseThemBothWays) {
  constexpr int kSize = 64;
  Model model = RandomModel(random_, kSize, {{"LinearTransform"}, {"Dropout"}, {"Dropout"}});
  model.layers[0].tensors["linearity"] = Filled(kSize, kSize, 1);
  const BatchOnDevice batch(device(), BatchRows::Full({1, kSize}), 7);
  NetworkRunner<float> runner(device(), model.layers);
  const HostMatrix mask = runner.Propagate(batch.Training(), Identity(kSize)),
                   dy = RandomMatrix(random_, kSize, kSize);
  EXPECT_NEAR(std::ranges::count(mask.values, 0) / double{kSize * kSize}, 0.75, 0.03);
  const Matrix64 expected = Tabulate64(kSize, kSize, [&](int c, int r) { return mask(r, c) * dy(r, c); });
  EXPECT_TRUE(IsNearInNorm(runner.Gradients(batch.Training(), dy).at({0, "linearity"}), expected, 1e-6));
}

TEST_P(ComponentPasses, NestedDropoutLayersHaveTheirOwnMasks) {
  const NetworkSketch half{32, {{"Dropout"}}};
  const Model model = RandomModel(random_, 64, {{.type = "ParallelComponent", .nested = {half, half}}});
  const HostMatrix y =
      NetworkRunner<float>(device(), model.layers)
          .Propagate(BatchOnDevice(device(), BatchRows::Full({1, 4})).Training(), Filled(4, 64, 1));
  EXPECT_NE(y.Block(0, 4, 0, 32), y.Block(0, 4, 32, 32));
}

// Padding is such a frame, and a NaN in it would reach the weights above through 0 * NaN.
TEST_P(ComponentPasses, AFrameOfZerosStaysFinite) {
  BatchRows batch = BatchRows::Full({1, 2});
  for (const char* type : {"LengthNormComponent", "Log"}) {
    const Model model = RandomModel(random_, 2, {{"LinearTransform"}, {type}, {"LinearTransform"}});
    const reference::Tensors gradients = Gradients<float>(model, batch, Filled(2, 2, 0), Filled(2, 2, 0));
    for (const auto& [key, gradient] : gradients) EXPECT_THAT(gradient.values, testing::Each(0)) << type;
    batch.rows = {{}, {}};  // Log has no floor, so it may have zeros only in padding.
  }
}

TEST_P(ComponentPasses, MultiBasisLeavesOutABasisThatAnUtteranceHardlyUses) {
  const NetworkSketch basis{1, {{"AffineTransform", 2}}};
  const Model model = RandomModel(
      random_, 3,
      {{.type = "MultiBasisComponent", .output_dim = 2, .nested = {{2, {{"Softmax"}}}, basis, basis}}});
  const BatchRows batch = BatchRows::Ragged({9, 8}, random_);
  // The second basis has 0.03 of each frame, so it counts in utterances of four frames or more.
  const HostMatrix x = Tabulate(batch.shape.Rows(), 3, [](int /*r*/, int c) { return c == 2 ? -2.5 : 1; });
  const HostMatrix y =
      NetworkRunner<float>(device(), model.layers).Propagate(BatchOnDevice(device(), batch).Scoring(), x);
  const Matrix64 expected =
      PickRows(ExpectedOutputs(reference::Network(model.layers), batch, x), batch.Frames());
  EXPECT_EQ(std::set(expected.values.begin(), expected.values.end()).size(), 4U);
  EXPECT_TRUE(IsNearInNorm(PickRows(y, batch.Frames()), expected, 1e-5));
}

TEST_P(ComponentPasses, EachInputThatEqualsAPoolsMaximumGetsItsDerivative) {
  Model model = RandomModel(
      random_, 3,
      {{"AddShift"}, {"MaxPoolingComponent", 1, {{"PoolSize", 3}, {"PoolStep", 1}, {"PoolStride", 1}}}});
  model.layers[0].tensors["shift"] = Filled(1, 3, 0);
  EXPECT_THAT(Gradients<float>(model, BatchRows::Full({1, 1}), {1, 3, {2, 1, 2}}, Filled(1, 1, 5))
                  .at({0, "shift"})
                  .values,
              testing::ElementsAre(5, 0, 5));
}

TEST_P(ComponentPasses, GradientBoostMultipliesTheDerivative) {
  const BatchRows batch = BatchRows::Full({20, 2});
  const HostMatrix x = RandomMatrix(random_, 40, 3), dy = RandomMatrix(random_, 40, 3);
  const Model model = RandomModel(random_, 3, {{"AddShift"}, {"SimpleSentenceAveragingComponent"}});
  reference::Network exact(model.layers);
  ExpectNear(Gradients<float>(model, batch, x, dy),
             exact.Gradients([&] { return 100 * SumOfProducts(ExpectedOutputs(exact, batch, x), dy); }),
             3e-5);
}

INSTANTIATE_ON_EACH_DEVICE(ComponentPasses);

}  // namespace
}  // namespace senone
