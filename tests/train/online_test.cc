// Training with an update after every frame, against a float64 loop over whole histories.
#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "data/corpus_folder.h"
#include "support/device_fixture.h"
#include "support/random_model.h"
#include "support/reference.h"
#include "train/epoch.h"
#include "train/job.h"

namespace senone {
namespace {

constexpr int kOnlineInputs = 7;
constexpr BatchOptions kOnline{.batching = Batching::kOnline};

class OnlineReference {
 public:
  OnlineReference(const Model& model, TrainerOptions options, double rate)
      : network_(model.layers), options_(std::move(options)), rate_(rate), velocities_(network_.tensors) {
    for (auto& [key, velocity] : velocities_) std::ranges::fill(velocity.values, 0);
  }

  const reference::Tensors& Tensors() const { return network_.tensors; }

  // Returns the loss.
  double Train(const AlignedUtterance& utterance) {
    const auto& [x, labels] = utterance;
    const int top = static_cast<int>(network_.layers.size()) - 1;
    values_.assign(top + 2, {});
    double loss = 0;
    for (int t = 0; t < x.rows; ++t) {
      values_[0].emplace_back(1, x.cols);
      for (int c = 0; c < x.cols; ++c) values_[0][t](0, c) = x(t, c);
      for (int l = 0; l <= top; ++l) values_[l + 1].push_back(Forward(l, t));
      Matrix64 error = values_[top + 1][t];
      loss -= std::log(error(0, labels[t]));
      error(0, labels[t]) -= 1;
      for (int l = top - 1; l >= 0; --l) error = Backward(l, t, error);
    }
    return loss;
  }

 private:
  bool IsRecurrent(int l) const { return network_.tensors.contains({l, "w_r"}); }

  Activation FunctionOf(int l) const {
    const Layer& layer = network_.layers[l];
    if (layer.Is("Sigmoid") || layer.Is("CuRecurrent")) return Activation::kSigmoid;
    return layer.Is("Tanh") || layer.Is("RecurrentComponent") ? Activation::kTanh : Activation::kIdentity;
  }

  Matrix64 Forward(int l, int t) const {
    if (!IsRecurrent(l)) return network_.Forward(l, values_[l][t]);
    const Matrix64 &w_x = network_.tensors.at({l, "w_x"}), &w_r = network_.tensors.at({l, "w_r"});
    Matrix64 y = network_.tensors.at({l, "bias"});
    for (int r = 0; r < y.cols; ++r) {
      for (int c = 0; c < w_x.cols; ++c) y(0, r) += w_x(r, c) * values_[l][t](0, c);
      for (int c = 0; t > 0 && c < w_r.cols; ++c) y(0, r) += w_r(r, c) * values_[l + 1][t - 1](0, c);
      y(0, r) = reference::Activate(FunctionOf(l), y(0, r));
    }
    return y;
  }

  static Matrix64 Times(const Matrix64& d, const Matrix64& w) {
    Matrix64 product(1, w.cols);
    for (int r = 0; r < w.rows; ++r)
      for (int c = 0; c < w.cols; ++c) product(0, c) += d(0, r) * w(r, c);
    return product;
  }

  Matrix64 ThroughSlope(int l, int t, Matrix64 dy, double clip) const {
    for (int c = 0; c < dy.cols; ++c)
      dy(0, c) = reference::Clip(dy(0, c), clip) * reference::Slope(FunctionOf(l), values_[l + 1][t](0, c));
    return dy;
  }

  Matrix64 Backward(int l, int t, const Matrix64& dy) {
    std::vector<Matrix64> d = {ThroughSlope(l, t, dy, 0)};
    if (network_.layers[l].tensors.empty()) return d[0];
    const char* input_weights = IsRecurrent(l) ? "w_x" : "linearity";
    Matrix64 below = Times(d[0], network_.tensors[{l, input_weights}]);
    for (int i = 1; IsRecurrent(l) && i <= std::min(t, options_.online_bptt.value_or(0)); ++i) {
      d.push_back(ThroughSlope(l, t - i, Times(d.back(), network_.tensors[{l, "w_r"}]),
                               network_.layers[l].Setting("DiffClip")));
    }
    Update(l, input_weights, d.size(),
           [&](int i, int r, int c) { return d[i](0, r) * values_[l][t - i](0, c); });
    Update(l, "bias", d.size(), [&](int i, int /*r*/, int c) { return d[i](0, c); });
    if (IsRecurrent(l)) {
      Update(l, "w_r", d.size(),
             [&](int i, int r, int c) { return i < t ? d[i](0, r) * values_[l + 1][t - i - 1](0, c) : 0; });
    }
    return below;
  }

  template <class Term>
  void Update(int l, const std::string& name, std::size_t terms, Term term) {
    const bool is_bias = name == "bias";
    const double rate = rate_ * network_.layers[l].Setting(is_bias ? "BiasLearnRateCoef" : "LearnRateCoef");
    Matrix64 &w = network_.tensors[{l, name}], &v = velocities_[{l, name}];
    for (int r = 0; r < w.rows; ++r) {
      for (int c = 0; c < w.cols; ++c) {
        v(r, c) *= options_.optimizer.momentum;
        for (std::size_t i = 0; i < terms; ++i) v(r, c) += term(static_cast<int>(i), r, c);
        w(r, c) = (w(r, c) - rate * v(r, c)) * (is_bias ? 1 : 1 - rate * options_.optimizer.l2_penalty);
      }
    }
  }

  reference::Network network_;
  TrainerOptions options_;
  double rate_;
  reference::Tensors velocities_;
  std::vector<std::vector<Matrix64>> values_;  // The input, then each layer's output, at each frame so far.
};

class OnlineTraining : public DeviceTest {
 protected:
  // The frames go to the trainer in runs of `run`, and between two runs it is replaced by one that is
  // restored from a snapshot.
  void Check(std::vector<LayerSketch> layers, int classes, const OptimizerOptions& optimizer, int bptt,
             std::size_t run = 1000) {
    constexpr float kRate = 0.05F;
    layers.insert(layers.end(), {{"AffineTransform", classes}, {"Softmax"}});
    const Model initial = RandomModel(random_, kOnlineInputs, layers);
    SCOPED_TRACE(testing::Message() << TypeNames(initial) << ", order " << bptt);
    const TrainerOptions options{Precision::kBf16, Objective::kXent, optimizer, bptt};
    OnlineReference expected(initial, options, kRate);
    std::vector<AlignedUtterance> corpus;
    double expected_loss = 0;
    for (const int frames : {9, 1, 2, 14}) {
      auto& [x, labels] = corpus.emplace_back();
      x = RandomMatrix(random_, frames, kOnlineInputs, 2);
      for (int t = 0; t < frames; ++t) labels.push_back(RandomInt(random_, 0, classes - 1));
      expected_loss += expected.Train(corpus.back());
    }

    ExampleReader reader(folder_.Write(corpus), {kOnlineInputs, classes, Objective::kXent});
    TrainerState state;
    double loss = 0;
    Model trained = initial;
    const auto train = [&](const Plan& plan) {
      for (std::size_t first = 0; first < plan.rows.size(); first += run) {
        const auto trainer = Trainer::Create(device(), {}, initial, options);
        if (first > 0) trainer->Restore(state);
        trainer->BeginPass({.learn_rate = kRate}, {.frames = static_cast<std::int64_t>(first)});
        const std::size_t count = std::min(run, plan.rows.size() - first);
        trainer->Run(
            {std::span(plan.batches).subspan(first, count), std::span(plan.rows).subspan(first, count)});
        loss += trainer->TakeTotals().loss;
        state = trainer->Snapshot();
        trainer->Save(trained);
      }
    };
    const auto batcher = Batcher::Create(kOnline, random_, train);
    for (const Utterance& utterance : AllOf(StreamToDevice(device(), WindowsOf(reader), {})))
      batcher->Add(utterance);
    batcher->Finish();

    EXPECT_NEAR(loss, expected_loss, 1e-5 * expected_loss);
    const reference::Network actual(trained.layers);
    for (const auto& [key, tensor] : expected.Tensors())
      EXPECT_TRUE(IsNearInNorm(actual.tensors.at(key), tensor, 1e-5))
          << key.second << " of layer " << key.first;
  }

  CorpusFolder folder_;
};

TEST_P(OnlineTraining, UnrollsEachFramesErrorAsFarAsAsked) {
  for (const int bptt : {0, 1, 4, 20}) Check({{"CuRecurrent", 11}}, 5, {}, bptt);
}

TEST_P(OnlineTraining, TrainsStacksWithMomentumAndDecay) {
  constexpr OptimizerOptions kOptions{.momentum = 0.6F, .l2_penalty = 0.2F, .decay_last = true};
  Check({{"AffineTransform", 9}, {"Sigmoid"}, {"CuRecurrent", 6}, {"CuRecurrent", 13}}, 3, kOptions, 3);
  Check({{"RecurrentComponent", 5, {{"DiffClip", 0.01F}, {"LearnRateCoef", 0.5F}}},
         {"AffineTransform", 6, {{"LearnRateCoef", 0}}},
         {"Tanh"}},
        4, kOptions, 2);
  // An activation that no affine layer absorbs takes a GPU's plain path.
  Check({{"CuRecurrent", 6}, {"Tanh"}, {"CuRecurrent", 7}}, 3, kOptions, 3);
}

TEST_P(OnlineTraining, TrainsWideLayers) { Check({{"CuRecurrent", 601}}, 530, {}, 2); }

TEST_P(OnlineTraining, GoesOnFromASnapshotWithinAnUtterance) {
  Check({{"CuRecurrent", 6}, {"CuRecurrent", 5}}, 3, {.momentum = 0.5F}, 4, /*run=*/7);
  Check({{"CuRecurrent", 6}, {"Tanh"}}, 3, {}, 4, /*run=*/7);
}

TEST_P(OnlineTraining, RefusesAnLstmByName) {
  const Job job(device(), {}, RandomModel(random_, 3, {{"Lstm", 4}, {"Softmax"}}), {.online_bptt = 4});
  EXPECT_THAT([&] { job.Checked(kOnline); }, testing::ThrowsMessage<Error>(testing::HasSubstr("<Lstm>")));
}

INSTANTIATE_ON(OnlineTraining, Backend::kCpu, Backend::kGpu);

}  // namespace
}  // namespace senone
