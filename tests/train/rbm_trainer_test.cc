#include "train/rbm/rbm_trainer.h"

#include <gmock/gmock.h>

#include <cmath>

#include "cumatrix/cu_matrix.h"
#include "support/device_fixture.h"
#include "support/random_model.h"
#include "support/reference.h"

namespace senone {
namespace {

constexpr float kBernoulli = 0, kGaussian = 1;

// Contrastive divergence in float64, for an RBM whose hidden units are certain: on, then off, in turn.
struct CertainRbm {
  static double Hidden(int unit) { return unit % 2 == 0 ? 1 : 0; }

  // Returns the squared error.
  double Step(const Matrix64& v, double rate, double momentum, double l2, int minibatch) {
    double error = 0;
    const Matrix64 old = weights;
    for (int c = 0; c < v.cols; ++c) {
      double sum = bias(0, c), difference = 0;
      for (int unit = 0; unit < old.rows; ++unit) sum += Hidden(unit) * old(unit, c);
      for (int t = 0; t < v.rows; ++t) {
        const double miss = v(t, c) - reference::Activate(visible, sum);
        difference += miss / minibatch;
        error += miss * miss / 2;
      }
      bias(0, c) += bias_change(0, c) = momentum * bias_change(0, c) + rate * difference;
      for (int unit = 0; unit < old.rows; ++unit) {
        weights(unit, c) += change(unit, c) =
            momentum * change(unit, c) + rate * (Hidden(unit) * difference - l2 * old(unit, c));
      }
    }
    return error;
  }

  Activation visible;
  Matrix64 weights, bias;
  Matrix64 change{weights.rows, weights.cols}, bias_change{1, bias.cols};
};

class RbmTrainers : public DeviceTest {
 protected:
  Layer RandomRbm(int inputs, int outputs, float visible, float hidden) {
    return RandomModel(random_, inputs,
                       {{"Rbm", outputs, {{"VisibleType", visible}, {"HiddenType", hidden}}}})
        .layers[0];
  }

  // Returns the squared error.
  double Step(RbmTrainer& trainer, const HostMatrix& v, std::uint32_t key = 1) {
    DeviceMemory memory(device());
    const float* features = memory.Upload(v.values);
    std::vector<FrameRef> frames(v.rows);
    for (int t = 0; t < v.rows; ++t)
      frames[t] = {.features = features + std::ptrdiff_t{t} * v.cols, .position = {0, 0}};
    trainer.Step(frames, key);
    return trainer.TakeTotals().loss;
  }
};

TEST_P(RbmTrainers, FollowContrastiveDivergence) {
  for (const float visible : {kBernoulli, kGaussian}) {
    for (const auto& [precision, limit] : {std::pair{Precision::kFp32, 1e-5}, {Precision::kBf16, 0.01}}) {
      Layer rbm = RandomRbm(11, 5, visible, kBernoulli);
      rbm.tensors["bias"] = Tabulate(1, 5, [](int /*r*/, int c) { return 160 * CertainRbm::Hidden(c) - 80; });
      CertainRbm exact{visible == kGaussian ? Activation::kIdentity : Activation::kSigmoid,
                       rbm.tensors["linearity"], rbm.tensors["visible_bias"]};
      const auto trainer = RbmTrainer::Create(device(), {}, rbm, {precision, 0.1F, 20});
      trainer->SetRates(0.125F, 0.5F);
      for (const int frames : {20, 20, 20, 20, 7}) {
        const HostMatrix v = RandomNarrowMatrix(random_, frames, 11, 3);
        EXPECT_NEAR(Step(*trainer, v) / exact.Step(v, 0.125, 0.5, 0.1, 20), 1, limit);
      }
      trainer->Save(rbm);
      EXPECT_TRUE(IsNearInNorm(rbm.tensors["linearity"], exact.weights, limit));
      EXPECT_TRUE(IsNearInNorm(rbm.tensors["visible_bias"], exact.bias, limit));
    }
  }
}

// With W = I, no visible bias and data of zeros, the reconstruction is the sample, and the error half its
// square.
TEST_P(RbmTrainers, SampleEachKindOfUnitByTheKey) {
  for (const auto& [hidden, mean_square] :
       {std::pair{kBernoulli, 1 / (1 + std::exp(-1.0))}, {kGaussian, 2.0}}) {
    Layer rbm = RandomRbm(40, 40, kGaussian, hidden);
    rbm.tensors = {{"linearity", Tabulate(40, 40, [](int r, int c) { return r == c ? 1 : 0; })},
                   {"visible_bias", Filled(1, 40, 0)},
                   {"bias", Filled(1, 40, 1)}};
    const auto trainer = RbmTrainer::Create(device(), {}, rbm, {});
    trainer->SetRates(0, 0);
    const double error = Step(*trainer, Filled(1000, 40, 0), 1);
    EXPECT_NEAR(2 * error / 40000 / mean_square, 1, 0.025);
    EXPECT_EQ(Step(*trainer, Filled(1000, 40, 0), 1), error);
    EXPECT_NE(Step(*trainer, Filled(1000, 40, 0), 2), error);
  }
}

TEST_P(RbmTrainers, ScaleDownAnExplodingReconstruction) {
  Layer rbm = RandomRbm(2, 1, kGaussian, kBernoulli);
  rbm.tensors = {{"linearity", {1, 2, {3, -3}}}, {"visible_bias", {1, 2, {1, -1}}}, {"bias", {1, 1, {80}}}};
  const auto trainer = RbmTrainer::Create(device(), {}, rbm, {});
  trainer->SetRates(0.5F, 0.5F);
  Step(*trainer, {2, 2, {1, -1, -1, 1}});  // The data's deviation is 1, and the reconstruction's 4.
  trainer->Save(rbm);
  EXPECT_THAT(rbm.tensors["linearity"].values, testing::Pointwise(testing::FloatNear(1e-6), {0.75, -0.75}));
  EXPECT_FLOAT_EQ(rbm.tensors["bias"](0, 0), 20);
  EXPECT_FLOAT_EQ(trainer->LearnRate(), 0.45F);
}

INSTANTIATE_ON_EACH_DEVICE(RbmTrainers);

}  // namespace
}  // namespace senone
