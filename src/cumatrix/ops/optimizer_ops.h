// Updates from a gradient that has been stored, as AdamW, clipping by the norm and summing over ranks need.
#pragma once

#include "cumatrix/ops/epilogues.h"

namespace senone {

// An epilogue. With g the gradient's mean over the batch's frames, in update t:
//   m = b1 m + (1 - b1) g;  v = b2 v + (1 - b2) g^2;
//   w = w (1 - rate * decay) - rate * (m / (1 - b1^t)) / (sqrt(v / (1 - b2^t)) + epsilon).
// BMUF starts m anew in each block, so b1's t counts from there.
struct AdamStep {
  static constexpr float kBeta1 = 0.9F, kBeta2 = 0.999F, kEpsilon = 1e-8F;

  WeightView weights;
  MatrixView<float> mean, square;
  const StepValues* step;
  float coefficient, weight_decay;
  float per_frame = 0, kept = 0, mean_scale = 0, square_scale = 0;  // Set by Prepare.

  template <int N>
  struct Fetched {
    WeightView::Fetched<N> w;
    Pack<float, N> m, v;
  };

  bool IsAligned(int n) const { return weights.IsAligned(n) && mean.IsAligned(n) && square.IsAligned(n); }

  NNET_INLINE void Prepare() {
    constexpr float kLnBeta1 = -0.105360516F, kLnBeta2 = -0.00100050033F;
    const float rate = step->learn_rate * coefficient, t = step->update_number;
    per_frame = 1 / static_cast<float>(step->num_frames);
    kept = 1 - rate * weight_decay;
    mean_scale = rate / (1 - Exp(step->update_in_block * kLnBeta1));
    square_scale = 1 / (1 - Exp(t * kLnBeta2));
  }

  template <int N>
  NNET_INLINE Fetched<N> Fetch(int r, int c) const {
    return {weights.Fetch<N>(r, c), LoadPack<N>(&mean(r, c)), LoadPack<N>(&square(r, c))};
  }

  template <int N>
  NNET_INLINE void Finish(int r, int c, const Pack<float, N>& gradient, Fetched<N> s) const {
    Pack<float, N> w;
    for (int i = 0; i < N; ++i) {
      const float g = gradient[i] * per_frame;
      s.m[i] = kBeta1 * s.m[i] + (1 - kBeta1) * g;
      s.v[i] = kBeta2 * s.v[i] + (1 - kBeta2) * g * g;
      w[i] =
          weights.Value(s.w, i) * kept - mean_scale * s.m[i] / (std::sqrt(square_scale * s.v[i]) + kEpsilon);
    }
    weights.Set(r, c, w);
    StorePack(&mean(r, c), s.m);
    StorePack(&square(r, c), s.v);
  }
};

// Sends a stored gradient through an update, scaled down if the norm of all gradients, per frame, is above a
// limit.
template <class Step>
struct ApplyGradient {
  MatrixView<const float> gradient;
  const float* sum_of_squares;  // Of all gradients; absent if there is no limit.
  float limit;
  Step update;
  float scale = 1;  // Set by Prepare.

  bool IsAligned(int n) const { return gradient.IsAligned(n) && update.IsAligned(n); }

  NNET_INLINE void Prepare() {
    update.Prepare();
    if (sum_of_squares == nullptr) return;
    const float norm = std::sqrt(*sum_of_squares) / static_cast<float>(update.step->num_frames);
    if (norm > limit) scale = limit / norm;
  }

  NNET_INLINE void operator()(int r, int c) const { Run<1>(r, c); }

  template <int N>
  NNET_INLINE void Run(int r, int c) const {
    Pack<float, N> values = LoadPack<N>(&gradient(r, c));
    for (int i = 0; i < N; ++i) values[i] *= scale;
    update.Finish(r, c, values, update.template Fetch<N>(r, c));
  }
};

}  // namespace senone
