// One step of contrastive divergence: v -> h -> a sample of h -> the reconstruction v1 -> h1.
#pragma once

#include "cumatrix/ops/loss_ops.h"

namespace senone {

// Element-wise. A Bernoulli unit becomes 1 with its probability, and a Gaussian one gains noise of
// variance 1.
template <class T>
struct SampleUnits {
  MatrixView<const T> means;
  bool gaussian;
  const StepValues* step;
  MatrixView<T> out;
  std::uint32_t key = 0;  // Set by Prepare.

  NNET_INLINE void Prepare() { key = step->random_key; }

  // Strictly between 0 and 1.
  NNET_INLINE static float Uniform(std::uint32_t bits) {
    return (static_cast<float>(static_cast<int>(bits >> 9)) + 0.5F) * 0x1p-23F;
  }

  NNET_INLINE void operator()(int r, int c) const {
    constexpr float kTwoPi = 6.28318531F;
    const std::uint32_t bits = Hash(Hash(key, r), c);
    const float mean = means(r, c);
    if (gaussian) {  // The Box-Muller transform.
      out(r, c) = mean + std::sqrt(-2 * Ln(Uniform(bits))) * std::cos(kTwoPi * Uniform(Hash(bits, 1)));
    } else {
      out(r, c) = Uniform(bits) < mean ? 1.0F : 0.0F;
    }
  }
};

// A row operation. It adds |v1 - v|^2 / 2 to the row's totals, and gives the row of `moments` the means of v,
// v^2, v1 and v1^2.
template <class T>
struct CompareReconstruction {
  static constexpr int kMoments = 4;

  MatrixView<const T> v, v1;
  LossTotals* totals;
  MatrixView<float> moments;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const float error = team.Reduce(Reducer::kSum, v.cols, [&](int c) {
      const float difference = v1(r, c) - v(r, c);
      return difference * difference;
    });
    if (team.Leads()) totals[r] += {error / 2, 0, 0, 1};
    for (int k = 0; k < kMoments; ++k) {
      const float sum = team.ReduceValues(Reducer::kSum, k < 2 ? &v(r, 0) : &v1(r, 0), v.cols,
                                          [&](float value) { return value * (k % 2 == 0 ? 1 : value); });
      if (team.Leads()) moments(r, k) = sum / static_cast<float>(v.cols);
    }
  }
};

// On the device.
struct RbmRates {
  float rate, momentum;
  float shrink = 1;  // Below 1, the step only scales the parameters by it.
};

// Guards Gaussian visible units against exploding weights, given the batch's mean of each of the moments
// above. It has one element.
struct JudgeReconstruction {
  const float* moments;
  RbmRates* rates;

  NNET_INLINE void operator()(int /*r*/, int /*c*/) const {
    const float of_data = moments[1] - moments[0] * moments[0],
                of_model = moments[3] - moments[2] * moments[2];
    // Constant data has no spread to compare with.
    const bool explodes = of_data > 0 && of_model > 4 * of_data;
    rates->shrink = explodes ? std::sqrt(of_data / of_model) : 1;
    if (explodes) rates->rate *= 0.9F;
  }
};

// Element-wise: D = momentum * D + rate * (gradient - l2 * W), then W += D. A shrinking step clears D.
struct RbmStep {
  MatrixView<const float> gradient;
  WeightView weights;
  MatrixView<float> change;
  float l2;
  const RbmRates* on_device;
  RbmRates rates = {};  // Set by Prepare.

  NNET_INLINE void Prepare() { rates = *on_device; }
  NNET_INLINE void operator()(int r, int c) const {
    const float old = weights(r, c);
    const float step = rates.momentum * change(r, c) + rates.rate * (gradient(r, c) - l2 * old);
    const float taken = rates.shrink < 1 ? 0.0F : step;
    change(r, c) = taken;
    weights.Set<1>(r, c, {{old * rates.shrink + taken}});
  }
};

}  // namespace senone
