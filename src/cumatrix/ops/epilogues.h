// An epilogue says what becomes of each sum (r, c) of a product or a reduction. It comes in two halves, so
// that a kernel can start all its loads (Fetch) before it has the sums (Finish).
#pragma once

#include "cumatrix/batch.h"
#include "cumatrix/matrix_view.h"

namespace senone {

// A back end calls this on its own copy of an operation before using it, to let it read its device values.
template <class Op>
NNET_INLINE void Prepare(Op& op) {
  if constexpr (requires { op.Prepare(); }) op.Prepare();
}

// out = activation(scale * sum + addend_scale * addend + bias), with one bias for each column.
template <class T>
struct Store {
  MatrixView<T> out;
  float scale = 1;
  MatrixView<const T> addend = {};  // May be `out`.
  float addend_scale = 1;
  const float* bias = nullptr;
  Activation activation = Activation::kIdentity;

  NNET_INLINE float Fetch(int r, int c) const {
    return (addend ? addend_scale * addend(r, c) : 0.0F) + (bias != nullptr ? bias[c] : 0.0F);
  }
  NNET_INLINE void Finish(int r, int c, float sum, float offset) const {
    out(r, c) = Activate(activation, scale * sum + offset);
  }
};

// out = sum * f'(x), given y = f(x): the sum is a derivative on its way down through an activation.
template <class T>
struct StoreThroughSlope {
  MatrixView<T> out;
  MatrixView<const T> y;
  Activation activation;

  NNET_INLINE T Fetch(int r, int c) const { return y(r, c); }
  NNET_INLINE void Finish(int r, int c, float sum, T fetched) const {
    out(r, c) = sum * Slope(activation, fetched);
  }
};

// The sum is a gradient G over the batch's N frames. With rate = learning rate * coefficient, in this order:
//   V = clip(momentum * V + G);  W *= 1 - rate * l2 * N;  the L1 step;  W -= rate * V.
// The L1 step moves W towards 0 by rate * l1 * N, but sets W and V to 0 if the whole update would cross it.
struct SgdStep {
  MatrixView<float> weights;
  MatrixView<Bf16> narrow;     // The copy that products read, if there is one.
  MatrixView<float> velocity;  // Absent without momentum.
  const StepValues* step;
  float coefficient, momentum, clip, l1, l2;
  float rate = 0, decay = 0, shrink = 0;  // Set by Prepare.

  struct Fetched {
    float weight, velocity;
  };

  NNET_INLINE void Prepare() {
    rate = step->learn_rate * coefficient;
    decay = 1 - rate * l2 * static_cast<float>(step->num_frames);
    shrink = rate * l1 * static_cast<float>(step->num_frames);
  }
  NNET_INLINE Fetched Fetch(int r, int c) const { return {weights(r, c), velocity ? velocity(r, c) : 0.0F}; }
  NNET_INLINE void Finish(int r, int c, float gradient, Fetched old) const {
    float v = Clip(momentum * old.velocity + gradient, clip);
    float w = old.weight * decay;
    if (l1 > 0) {
      const float shrunk = w - (w > 0 ? shrink : -shrink);
      const bool crosses = (w != 0) & ((shrunk - rate * v > 0) != (w > 0));
      w = crosses | (w == 0) ? 0 : shrunk;
      v = crosses ? 0 : v;
    }
    w -= rate * v;
    weights(r, c) = w;
    if (velocity) velocity(r, c) = v;
    if (narrow) narrow(r, c) = w;
  }
};

}  // namespace senone
