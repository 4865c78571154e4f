// What <Lstm> offers beyond a layer's usual outputs: a given initial state, and one output for an utterance.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <vector>

#include "data/corpus_folder.h"
#include "nnet/forwarder.h"
#include "support/batches.h"
#include "support/device_fixture.h"
#include "support/network_runner.h"
#include "support/random_model.h"
#include "train/epoch.h"
#include "train/job.h"

namespace senone {
namespace {

constexpr int kLstmInputs = 3;
constexpr float kBothDirections = 2;

const LayerSketch kSummary{"Lstm", 12, {{"Direction", kBothDirections}, {"LastOutputOnly", 1}}};

auto FailsWith(const std::string& text) { return testing::ThrowsMessage<Error>(testing::HasSubstr(text)); }

class GeneralLstm : public DeviceTest {
 protected:
  // With the loss sum(dy * y).
  template <class T>
  void CheckInitialState(const LayerSketch& sketch, int cells, double limit) {
    static constexpr BatchShape kShape{5, 3};
    const Model model = RandomModel(random_, kLstmInputs, {sketch});
    const HostMatrix x = RandomNarrowMatrix(random_, kShape.Rows(), kLstmInputs, 2),
                     dy = RandomNarrowMatrix(random_, kShape.Rows(), model.OutputDim()),
                     given_output = RandomNarrowMatrix(random_, kShape.streams, model.OutputDim()),
                     given_cells = RandomMatrix(random_, kShape.streams, cells);
    const BatchRows rows = BatchRows::Full(kShape);
    Matrix64 output = given_output, state = given_cells, y(dy.rows, dy.cols);
    reference::Network exact(model.layers);
    const auto loss = [&] {
      double sum = 0;
      for (int s = 0; s < kShape.streams; ++s) {
        const std::vector<int> utterance = rows.Utterances()[s];
        const Matrix64 r = exact
                               .Lstm(0, "", PickRows(x, utterance), PickRows(output, std::array{s}),
                                     PickRows(state, std::array{s}))
                               .r;
        for (int t = 0; t < r.rows; ++t)
          for (int c = 0; c < r.cols; ++c) sum += dy(utterance[t], c) * (y(utterance[t], c) = r(t, c));
      }
      return sum;
    };

    const CuMatrix<float> own_output(device(), given_output), own_cells(device(), given_cells),
        d_output(device(), kShape.streams, model.OutputDim()), d_cells(device(), kShape.streams, cells);
    const BatchOnDevice batch(device(), rows);
    Pass pass = batch.Training();
    pass.initial_states[0] = {own_output.View(), own_cells.View(), d_output.View(), d_cells.View()};
    NetworkRunner<T> runner(device(), model.layers);
    loss();
    EXPECT_TRUE(IsNearInNorm(runner.Propagate(pass, x), y, limit));
    const reference::Tensors gradients = runner.Gradients(pass, dy);
    EXPECT_TRUE(IsNearInNorm(d_output.ToHost(), reference::FiniteDifferences(output, loss), limit));
    EXPECT_TRUE(IsNearInNorm(d_cells.ToHost(), reference::FiniteDifferences(state, loss), limit));
    for (const auto& [key, expected] : exact.Gradients(loss))
      EXPECT_TRUE(IsNearInNorm(gradients.at(key), expected, limit)) << key.second;
  }

  Model Classifier() {
    return RandomModel(random_, kLstmInputs, {kSummary, {"AffineTransform", 2}, {"Softmax"}});
  }

  CorpusFolder folder_;
};

TEST_P(GeneralLstm, StartsFromAGivenStateAndGivesItsGradients) {
  const LayerSketch plain{"Lstm", 5}, projected{"Lstm", 4, {{"CellDim", 7}, {"Peepholes", 1}}};
  CheckInitialState<float>(plain, 5, 3e-5);
  CheckInitialState<float>(projected, 7, 3e-5);
  CheckInitialState<Bf16>(plain, 5, 0.03);
  CheckInitialState<Bf16>(projected, 7, 0.03);
}

TEST_P(GeneralLstm, GivesOneRowForEachUtteranceAloneOrInABatch) {
  const Model model = Classifier();
  const auto forwarder = Forwarder::Create(device(), Precision::kFp32, kLstmInputs, model.layers);
  std::vector<HostMatrix> utterances;
  for (const int frames : {7, 1, 0, 12, 3, 3})
    utterances.push_back(RandomMatrix(random_, frames, kLstmInputs));
  std::size_t received = 0;
  const Forwarder::Receiver check = [&](MatrixView<const float> outputs) {
    const HostMatrix& x = utterances[received++ % utterances.size()];
    ASSERT_EQ(outputs.rows, x.rows > 0 ? 1 : 0);
    if (x.rows == 0) return;
    EXPECT_NEAR(outputs(0, 1), reference::Network(model.layers).Forward(x)(x.rows - 1, 1), 1e-6);
  };
  for (const bool alone : {false, true}) {
    for (const HostMatrix& x : utterances) {
      forwarder->Add(x, check);
      if (alone) forwarder->Flush(check);
    }
    forwarder->Flush(check);
  }
  EXPECT_EQ(received, 2 * utterances.size());
}

// The label is whether the first and the last frame agree in sign, which takes both ends.
TEST_P(GeneralLstm, LearnsOneLabelForEachUtterance) {
  std::vector<AlignedUtterance> corpus(160);
  for (auto& [x, labels] : corpus) {
    x = RandomMatrix(random_, RandomInt(random_, 3, 4), kLstmInputs);
    for (const int t : {0, x.rows - 1}) x(t, 0) = std::copysign(1.0F, x(t, 0));
    labels.assign(x(0, 1) > 0 ? 1 : x.rows, x(0, 0) == x(x.rows - 1, 0) ? 1 : 0);
  }
  const DataOptions data = folder_.Write(corpus);
  Job job(device(), {}, Classifier(), {.optimizer = {.kind = OptimizerKind::kAdamW}});
  const BatchOptions batching = job.Checked({.batching = Batching::kUtterances, .num_streams = 32});
  EpochResult result;
  for (int epoch = 0; epoch < 20; ++epoch) {
    ExampleReader reader(data, job.Shape());
    result = RunEpoch(job.GetTrainer(), job.OpenCorpus(WindowsOf(reader)), batching,
                      {.learn_rate = 0.05F, .epoch = epoch});
  }
  EXPECT_EQ(result.totals.weight, corpus.size());
  EXPECT_GT(result.Accuracy(), 95);
}

TEST_P(GeneralLstm, RefusesWhatOneOutputCannotServe) {
  const Job job(device(), {}, Classifier(), {});
  EXPECT_THAT([&] { job.Checked({.batching = Batching::kChunks}); }, FailsWith("cannot work on chunks"));
  ExampleReader reader(folder_.Write({{RandomMatrix(random_, 3, kLstmInputs), {1, 1, 0}}}), job.Shape());
  EXPECT_THAT([&] { reader.Read(1); }, FailsWith("frames 0 and 2 have different labels"));
  const Model stacked = RandomModel(random_, kLstmInputs, {kSummary, {"Lstm", 2}});
  EXPECT_THAT([&] { Network<float>(device(), stacked.layers); }, FailsWith("no component above it"));
  EXPECT_THAT([&] { DataShapeOf(Classifier(), {}, {}); }, FailsWith("feature transform"));
}

INSTANTIATE_ON_EACH_DEVICE(GeneralLstm);

}  // namespace
}  // namespace senone
