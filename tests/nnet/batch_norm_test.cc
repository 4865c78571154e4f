// BatchNorm in training, where a frame's output depends on the whole batch.
#include <gmock/gmock.h>

#include <cmath>
#include <utility>
#include <vector>

#include "nnet/gradient_checks.h"
#include "support/device_fixture.h"
#include "support/network_runner.h"
#include "support/random_model.h"

namespace senone {
namespace {

LayerSketch AdaptingBatchNorm(int channels = 0) {
  return {"BatchNorm", 0, {{"Channels", static_cast<float>(channels)}}};
}

struct ChannelMoments {
  Matrix64 mean, variance;
};

ChannelMoments MomentsOfChannels(const Matrix64& x, int channels) {
  ChannelMoments moments{{1, channels}, {1, channels}};
  const double count = static_cast<double>(x.rows) * x.cols / channels;
  for (int t = 0; t < x.rows; ++t) {
    for (int c = 0; c < x.cols; ++c) moments.mean(0, c % channels) += x(t, c) / count;
  }
  for (int t = 0; t < x.rows; ++t) {
    for (int c = 0; c < x.cols; ++c)
      moments.variance(0, c % channels) += std::pow(x(t, c) - moments.mean(0, c % channels), 2) / count;
  }
  return moments;
}

// All the frames of a batch through layers that look at no neighbours, the BatchNorms with their statistics.
Matrix64 WithBatchStatistics(const reference::Network& network, std::span<const Layer> layers, Matrix64 x) {
  for (const Layer& layer : layers) {
    if (layer.Is("BatchNorm")) {
      const int channels = layer.tensors.at("mean").cols;
      const ChannelMoments moments = MomentsOfChannels(x, channels);
      x = Tabulate64(x.rows, x.cols, [&](int t, int c) {
        return (x(t, c) - moments.mean(0, c % channels)) /
               std::sqrt(moments.variance(0, c % channels) + 1e-3);
      });
    } else if (layer.Is("Bypass")) {
      const Matrix64 inner = WithBatchStatistics(network, layer.nested[0].layers, x);
      x = Tabulate64(x.rows, x.cols,
                     [&](int t, int c) { return inner(t, c) + layer.Setting("Scale") * x(t, c); });
    } else {
      x = network.Forward(std::span(&layer, 1), x);
    }
  }
  return x;
}

// The padding holds values that would spoil any sum that took them in.
HostMatrix WithLoudPadding(const HostMatrix& x, const BatchRows& batch) {
  return Tabulate(x.rows, x.cols,
                  [&](int r, int c) { return batch.rows[r].position.IsFrame() ? x(r, c) : 64; });
}

class BatchNorms : public DeviceTest {
 protected:
  template <class T>
  std::pair<HostMatrix, reference::Tensors> BothPasses(const Model& model, const BatchRows& batch,
                                                       const HostMatrix& x, const HostMatrix& dy) {
    const BatchOnDevice on_device(device(), batch, /*random_key=*/5);
    NetworkRunner<T> runner(device(), model.layers);
    HostMatrix y = runner.Propagate(on_device.Training(), x);
    return {std::move(y), runner.Gradients(on_device.Training(), dy)};
  }

  template <class T>
  void ExpectFusedAsUnfused(int dim, double limit) {
    // A shift by 0 keeps its neighbours apart. The Dropout has the same index in both, and so the same mask.
    const LayerSketch gap{"AddShift", 0, {{"LearnRateCoef", 0}}}, below{"LinearTransform", dim},
        affine{"AffineTransform", dim}, dropout{"Dropout", 0, {{"DropoutRate", 0.25F}}};
    Model fused = RandomModel(
              random_, 5,
              {below, gap, gap, gap, Bypassing(dim, {affine, {"Relu"}, AdaptingBatchNorm(), dropout})}),
          unfused = RandomModel(
              random_, 5,
              {below, Bypassing(dim, {gap, affine, {"Relu"}, gap, AdaptingBatchNorm(), gap, dropout, gap})});
    for (auto* layers : {&fused.layers, &unfused.layers[1].nested[0].layers}) {
      for (Layer& layer : *layers) {
        if (layer.Is("AddShift")) layer.tensors["shift"] = Filled(1, dim, 0);
      }
    }
    unfused.layers[0] = fused.layers[0];
    unfused.layers[1].nested[0].layers[1] = fused.layers[4].nested[0].layers[0];
    const BatchRows batch = BatchRows::Ragged({50, 7}, random_);
    const HostMatrix x = RandomNarrowMatrix(random_, batch.shape.Rows(), 5),
                     dy = RandomDerivative(random_, batch, dim);
    const auto [y, gradients] = BothPasses<T>(fused, batch, x, dy);
    const auto [plain_y, plain_gradients] = BothPasses<T>(unfused, batch, x, dy);
    EXPECT_TRUE(IsNearInNorm(PickRows(y, batch.Frames()), PickRows(plain_y, batch.Frames()), limit));
    ExpectNear(gradients,
               {{{0, "linearity"}, plain_gradients.at({0, "linearity"})},
                {{5, "linearity"}, plain_gradients.at({3, "linearity"})},
                {{5, "bias"}, plain_gradients.at({3, "bias"})}},
               limit);
  }
};

// The batches have fewer and more rows than one part of the reduction takes.
TEST_P(BatchNorms, TakeTheStatisticsOfTheFramesAlone) {
  for (const auto& [dim, channels] :
       {std::pair{1, 0}, {7, 0}, {16, 0}, {12, 3}, {40, 8}, {70, 1}, {264, 0}}) {
    const Model model = RandomModel(random_, dim, {AdaptingBatchNorm(channels)});
    NetworkRunner<float> wide(device(), model.layers);
    NetworkRunner<Bf16> narrow(device(), model.layers);
    for (const BatchShape shape : {BatchShape{90, 7}, {7, 3}, {1, 257}}) {
      const BatchRows batch = BatchRows::Ragged(shape, random_);
      const BatchOnDevice on_device(device(), batch);
      const HostMatrix x = WithLoudPadding(RandomNarrowMatrix(random_, shape.Rows(), dim, 2), batch);
      const Matrix64 expected =
          WithBatchStatistics(reference::Network(model.layers), model.layers, PickRows(x, batch.Frames()));
      EXPECT_TRUE(
          IsNearInNorm(PickRows(wide.Propagate(on_device.Training(), x), batch.Frames()), expected, 1e-5))
          << dim;
      EXPECT_TRUE(
          IsNearInNorm(PickRows(narrow.Propagate(on_device.Training(), x), batch.Frames()), expected, 0x1p-8))
          << dim;
    }
  }
}

TEST_P(BatchNorms, GradientsIncludeThoseOfTheStatistics) {
  for (const std::vector<LayerSketch>& sketches : std::vector<std::vector<LayerSketch>>{
           {{"LinearTransform", 5}, AdaptingBatchNorm()},
           {{"AffineTransform", 12}, AdaptingBatchNorm(3)},
           {{"AffineTransform", 16}, {"Relu"}, AdaptingBatchNorm(8), {"AffineTransform", 3}},
           {{"AffineTransform", 7}, {"Tanh"}, AdaptingBatchNorm(), {"Sigmoid"}, AdaptingBatchNorm(1)},
           {{"LinearTransform", 8}, Bypassing(8, {{"AffineTransform", 8}, {"Tanh"}, AdaptingBatchNorm()})}}) {
    const Model model = RandomModel(random_, 4, sketches);
    SCOPED_TRACE(TypeNames(model));
    const BatchRows batch = BatchRows::Ragged({60, 5}, random_);
    const HostMatrix x = WithLoudPadding(RandomNarrowMatrix(random_, batch.shape.Rows(), 4, 2), batch),
                     dy = RandomDerivative(random_, batch, model.OutputDim());
    const Matrix64 frames = PickRows(x, batch.Frames()), d_frames = PickRows(dy, batch.Frames());
    reference::Network exact(model.layers);
    reference::Tensors expected = exact.Gradients(
        [&] { return SumOfProducts(WithBatchStatistics(exact, model.layers, frames), d_frames); });
    std::erase_if(expected, [](const auto& entry) {
      return entry.first.second == "mean" || entry.first.second == "variance";
    });
    ExpectNear(BothPasses<float>(model, batch, x, dy).second, expected, 1e-4);
    ExpectNear(BothPasses<Bf16>(model, batch, x, dy).second, expected, 0.12);
  }
}

TEST_P(BatchNorms, FusedWithReluDropoutAndBypassGiveTheSame) {
  for (const int dim : {13, 24}) {
    ExpectFusedAsUnfused<float>(dim, 1e-5);
    ExpectFusedAsUnfused<Bf16>(dim, 0.03);
  }
}

// The mean of the squares, less the square of the mean, would have no right digit here.
TEST_P(BatchNorms, StayExactFarFromZero) {
  const Model model = RandomModel(random_, 8, {AdaptingBatchNorm(4)});
  const BatchRows batch = BatchRows::Ragged({200, 5}, random_);
  const HostMatrix noise = RandomMatrix(random_, 1000, 8),
                   x = Tabulate(1000, 8, [&](int r, int c) {
                     return batch.rows[r].position.IsFrame() ? (c % 2 == 0 ? 4000 : -4000) + noise(r, c) : 0;
                   });
  const HostMatrix y =
      NetworkRunner<float>(device(), model.layers).Propagate(BatchOnDevice(device(), batch).Training(), x);
  EXPECT_TRUE(IsNearInNorm(
      PickRows(y, batch.Frames()),
      WithBatchStatistics(reference::Network(model.layers), model.layers, PickRows(x, batch.Frames())),
      3e-3));
}

// The first twenty batches count equally, and each later one has a twentieth.
TEST_P(BatchNorms, KeepRunningAveragesForScoring) {
  Model model = RandomModel(random_, 6, {AdaptingBatchNorm(3)});
  NetworkRunner<float> runner(device(), model.layers);
  const BatchRows batch = BatchRows::Ragged({9, 4}, random_);
  ChannelMoments expected{{1, 3}, {1, 3}};
  for (int update = 1; update <= 25; ++update) {
    const HostMatrix x = WithLoudPadding(RandomMatrix(random_, 36, 6, static_cast<float>(update)), batch);
    const BatchOnDevice on_device(device(), batch, 0, static_cast<float>(update));
    runner.Propagate(on_device.Training(), x);
    runner.Propagate(on_device.Scoring(), Filled(36, 6, 100));
    const auto [mean, variance] = MomentsOfChannels(PickRows(x, batch.Frames()), 3);
    for (int c = 0; c < 3; ++c) {
      expected.mean(0, c) += (mean(0, c) - expected.mean(0, c)) / std::min(update, 20);
      expected.variance(0, c) += (variance(0, c) - expected.variance(0, c)) / std::min(update, 20);
    }
  }
  runner.Save(model);
  EXPECT_TRUE(IsNearInNorm(model.layers[0].tensors.at("mean"), expected.mean, 1e-4));
  EXPECT_TRUE(IsNearInNorm(model.layers[0].tensors.at("variance"), expected.variance, 1e-5));
  const HostMatrix x = RandomMatrix(random_, 5, 6);
  EXPECT_TRUE(IsNearInNorm(runner.Propagate(BatchOnDevice(device(), BatchRows::Full({1, 5})).Scoring(), x),
                           reference::Network(model.layers).Forward(x), 1e-5));
}

TEST_P(BatchNorms, KeepTheirStatisticsIfFrozenOrGivenNoFrames) {
  const BatchRows full = BatchRows::Full({2, 3}), padding{full.shape, std::vector<FrameRef>(6)};
  for (const auto& [sketch, batch] : {std::pair{FrozenBatchNorm(), full}, {AdaptingBatchNorm(), padding}}) {
    const Model before = RandomModel(random_, 4, {sketch});
    NetworkRunner<float> runner(device(), before.layers);
    EXPECT_TRUE(AllFinite(
        runner.Propagate(BatchOnDevice(device(), batch).Training(), RandomMatrix(random_, 6, 4)).values));
    Model after = before;
    runner.Save(after);
    EXPECT_EQ(after.layers[0].tensors, before.layers[0].tensors);
  }
}

INSTANTIATE_ON_EACH_BACKEND(BatchNorms);

}  // namespace
}  // namespace senone
