// Where recurrent layers depart from the true gradient: clips, and chunks that carry state but no derivative.
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/network_runner.h"
#include "support/random_model.h"

namespace senone {
namespace {

using reference::Clip;

constexpr int kLayerInputs = 4;

// gradient += d' * values(t, :). A frame before the first is zero.
void AddOuterProduct(const std::vector<double>& d, const Matrix64& values, int t, Matrix64& gradient) {
  for (int r = 0; t >= 0 && r < gradient.rows; ++r) {
    for (int c = 0; c < gradient.cols; ++c) gradient(r, c) += d[r] * values(t, c);
  }
}

// d * weights(:, c).
double Through(const std::vector<double>& d, const Matrix64& weights, int c) {
  double sum = 0;
  for (int r = 0; r < weights.rows; ++r) sum += d[r] * weights(r, c);
  return sum;
}

// Adds the gradients of one layer's affine part at frame t.
void AddGateGradients(const std::vector<double>& d, const Matrix64& x, const Matrix64& y, int t,
                      reference::Tensors& gradients) {
  AddOuterProduct(d, x, t, gradients[{0, "w_x"}]);
  AddOuterProduct(d, y, t - 1, gradients[{0, "w_r"}]);
  for (int k = 0; k < std::ssize(d); ++k) gradients[{0, "bias"}](0, k) += d[k];
}

reference::Tensors ZerosLike(reference::Tensors tensors) {
  for (auto& [key, tensor] : tensors) std::ranges::fill(tensor.values, 0);
  return tensors;
}

// Kaldi's backward pass for one LstmProjected, from the last frame down to `first`.
reference::Tensors LstmGradients(const Model& model, const Matrix64& x, const Matrix64& dy, int first) {
  const reference::Network network(model.layers);
  const reference::LstmTrace s = network.Lstm(0, "", x);
  const auto tensor = [&](const char* name) -> const Matrix64& { return network.tensors.at({0, name}); };
  const double diff_clip = model.layers[0].Setting("DiffClip"),
               cell_diff_clip = model.layers[0].Setting("CellDiffClip");
  const int cells = s.c.cols;
  reference::Tensors gradients = ZerosLike(network.tensors);
  // Each holds the later frame's until it is set.
  std::vector<double> d_gates(cells * std::size_t{4}), dc(cells), dr(dy.cols);
  for (int t = x.rows - 1; t >= first; --t) {
    for (int p = 0; p < dy.cols; ++p) dr[p] = dy(t, p) + Through(d_gates, tensor("w_r"), p);
    for (int c = 0; c < cells; ++c) {
      double &dg = d_gates[c], &di = d_gates[cells + c], &df = d_gates[2 * cells + c],
             &d_o = d_gates[3 * cells + c];
      const double g = s.g(t, c), i = s.i(t, c), f = s.f(t, c), o = s.o(t, c), h = std::tanh(s.c(t, c));
      const double dm = Through(dr, tensor("w_m"), c), past = t > 0 ? s.c(t - 1, c) : 0;
      const double later = t + 1 < x.rows ? dc[c] * s.f(t + 1, c) + di * tensor("peephole_i")(0, c) +
                                                df * tensor("peephole_f")(0, c)
                                          : 0;
      d_o = dm * h * o * (1 - o);
      dc[c] = Clip(dm * o * (1 - h * h) + later + d_o * tensor("peephole_o")(0, c), cell_diff_clip);
      dg = Clip(dc[c] * i * (1 - g * g), diff_clip);
      di = Clip(dc[c] * g * i * (1 - i), diff_clip);
      df = Clip(dc[c] * past * f * (1 - f), diff_clip);
      d_o = Clip(d_o, diff_clip);
      gradients[{0, "peephole_i"}](0, c) += di * past;
      gradients[{0, "peephole_f"}](0, c) += df * past;
      gradients[{0, "peephole_o"}](0, c) += d_o * s.c(t, c);
    }
    AddGateGradients(d_gates, x, s.r, t, gradients);
    AddOuterProduct(dr, s.m, t, gradients[{0, "w_m"}]);
  }
  return gradients;
}

// Likewise for one CuRecurrent or RecurrentComponent.
reference::Tensors SimpleGradients(const Model& model, const Matrix64& x, const Matrix64& dy, int first) {
  const reference::Network network(model.layers);
  const Matrix64 y = network.Forward(x);
  const Activation f = model.layers[0].Is("CuRecurrent") ? Activation::kSigmoid : Activation::kTanh;
  reference::Tensors gradients = ZerosLike(network.tensors);
  std::vector<double> d(y.cols);
  for (int t = x.rows - 1; t >= first; --t) {
    const std::vector<double> later = d;
    const double limit = t + 1 < x.rows ? model.layers[0].Setting("DiffClip") : 0;
    for (int c = 0; c < y.cols; ++c)
      d[c] = Clip(dy(t, c) + Through(later, network.tensors.at({0, "w_r"}), c), limit) *
             reference::Slope(f, y(t, c));
    AddGateGradients(d, x, y, t, gradients);
  }
  return gradients;
}

// A chunk of streams that each play their utterances in turn, starting each at the start of a chunk.
struct Chunk {
  BatchRows batch;
  HostMatrix x;
  Matrix64 expected;
};

std::vector<Chunk> CutIntoChunks(const Model& model, const std::vector<std::vector<int>>& lengths, int steps,
                                 Random& random) {
  const BatchShape shape{steps, static_cast<int>(lengths.size()), /*continues=*/true};
  const Chunk empty{{shape, std::vector<FrameRef>(shape.Rows())},
                    HostMatrix::Zeros(shape.Rows(), kLayerInputs),
                    {shape.Rows(), model.OutputDim()}};
  std::vector<Chunk> chunks;
  for (int s = 0; s < shape.streams; ++s) {
    int step = 0;
    for (const int frames : lengths[s]) {
      const HostMatrix x = RandomNarrowMatrix(random, frames, kLayerInputs, 2);
      const Matrix64 y = reference::Network(model.layers).Forward(x);
      for (int t = 0; t < frames; ++t, ++step) {
        if (step / steps == std::ssize(chunks)) chunks.push_back(empty);
        Chunk& chunk = chunks[step / steps];
        const int row = step % steps * shape.streams + s;
        chunk.batch.rows[row].position = {t, frames - 1 - t};
        std::ranges::copy(x.Row(t), chunk.x.Row(row).begin());
        for (int c = 0; c < y.cols; ++c) chunk.expected(row, c) = y(t, c);
      }
      step = RoundUp(step, steps);
    }
  }
  return chunks;
}

class RecurrentLayers : public DeviceTest {
 protected:
  // Runs an utterance as two chunks, and checks the second one's outputs and gradients.
  template <class T>
  void CheckSecondChunk(const Model& model, double limit) {
    constexpr int kSteps = 8;
    const HostMatrix x = RandomNarrowMatrix(random_, 2 * kSteps, kLayerInputs, 2);
    const HostMatrix dy = RandomNarrowMatrix(random_, 2 * kSteps, model.OutputDim(), 2);
    const auto chunk = [&](const HostMatrix& whole, int i) {
      return whole.Block(i * kSteps, kSteps, 0, whole.cols);
    };
    const reference::Network exact(model.layers);
    const HostMatrix y = Tabulate(x.rows, model.OutputDim(), exact.Forward(x));

    NetworkRunner<T> runner(device(), model.layers);
    BatchRows rows = BatchRows::Full({kSteps, 1, /*continues=*/true});
    runner.Propagate(BatchOnDevice(device(), rows).Training(), chunk(x, 0));
    for (FrameRef& row : rows.rows) row.position.before += kSteps;
    const BatchOnDevice batch(device(), rows);
    EXPECT_TRUE(IsNearInNorm(runner.Propagate(batch.Training(), chunk(x, 1)), chunk(y, 1), limit));
    const reference::Tensors gradients = runner.Gradients(batch.Training(), chunk(dy, 1));
    const auto expected_gradients = model.layers[0].Is("LstmProjected") ? LstmGradients : SimpleGradients;
    for (const auto& [key, expected] : expected_gradients(model, x, dy, kSteps))
      EXPECT_TRUE(IsNearInNorm(gradients.at(key), expected, limit)) << key.second;
  }

  template <class T>
  void CheckCarriedState(const Model& model, int steps, double limit) {
    NetworkRunner<T> runner(device(), model.layers);
    // Utterances end inside a chunk and at its end; the last stream is idle for a while.
    for (const Chunk& chunk : CutIntoChunks(model, {{14}, {4, 8}, {1, 5, 3}, {2}}, steps, random_)) {
      const HostMatrix y = runner.Propagate(BatchOnDevice(device(), chunk.batch).Scoring(), chunk.x);
      EXPECT_TRUE(IsNearInNorm(y, chunk.expected, limit)) << "chunks of " << steps;
    }
  }
};

TEST_P(RecurrentLayers, ClipsAndTruncationAreKaldis) {
  const auto lstm = [](float cell, float diff, float cell_diff) -> LayerSketch {
    return {"LstmProjected",
            3,
            {{"CellDim", 6}, {"CellClip", cell}, {"DiffClip", diff}, {"CellDiffClip", cell_diff}}};
  };
  for (const LayerSketch& sketch : {lstm(0, 0, 0),
                                    lstm(0.4F, 0, 0),
                                    lstm(0, 0.05F, 0),
                                    lstm(0, 0, 0.2F),
                                    lstm(0.4F, 0.05F, 0.2F),
                                    {"CuRecurrent", 5},
                                    {"CuRecurrent", 5, {{"DiffClip", 0.5F}}},
                                    {"RecurrentComponent", 5, {{"DiffClip", 0.5F}}}}) {
    SCOPED_TRACE(sketch.type + testing::PrintToString(sketch.settings));
    const Model model = RandomModel(random_, kLayerInputs, {sketch});
    CheckSecondChunk<float>(model, 3e-5);
    CheckSecondChunk<Bf16>(model, 0.04);
  }
}

TEST_P(RecurrentLayers, ChunksGiveWhatWholeUtterancesDo) {
  const LayerSketch projected{"LstmProjected", 3, {{"CellDim", 6}}};
  for (const std::vector<LayerSketch>& sketches : std::vector<std::vector<LayerSketch>>{
           {{"CuRecurrent", 5}}, {{"RecurrentComponent", 5}}, {{"Lstm", 5}}, {projected, projected}}) {
    const Model model = RandomModel(random_, kLayerInputs, sketches);
    SCOPED_TRACE(TypeNames(model));
    for (const int steps : {1, 4}) {
      CheckCarriedState<float>(model, steps, 1e-5);
      CheckCarriedState<Bf16>(model, steps, 0.03);
    }
  }
}

TEST_P(RecurrentLayers, NanInPaddingReachesNoFrame) {
  const Model model = RandomModel(random_, kLayerInputs, {{"BlstmProjected", 6, {{"CellDim", 5}}}});
  const BatchRows rows = BatchRows::Ragged({9, 5}, random_);
  const HostMatrix x = RandomMatrix(random_, rows.shape.Rows(), kLayerInputs);
  const HostMatrix spoiled =
      Tabulate(x.rows, x.cols, [&](int r, int c) { return rows.rows[r].position.IsFrame() ? x(r, c) : NAN; });
  ASSERT_FALSE(AllFinite(spoiled.values));
  const BatchOnDevice batch(device(), rows);
  NetworkRunner<Bf16> runner(device(), model.layers);
  EXPECT_EQ(runner.Propagate(batch.Scoring(), spoiled), runner.Propagate(batch.Scoring(), x));
}

INSTANTIATE_ON_EACH_DEVICE(RecurrentLayers);

}  // namespace
}  // namespace senone
