// An epilogue says what becomes of the sums (r, c) .. (r, c + N - 1) of a product or a reduction. It comes in
// two halves, so that a kernel can start all its loads (Fetch) before it has the sums (Finish). N above 1
// needs IsAligned(N).
//
// A store's Specialize(body) calls body with a copy of the epilogue, from a different place for each common
// choice of options. There the options are constants, so a kernel's loop inside body has no branches.
#pragma once

#include "cumatrix/batch.h"
#include "cumatrix/weight_view.h"

namespace senone {

// A back end calls this on its own copy of an operation before using it, to let it read its device values.
template <class Op>
NNET_INLINE void Prepare(Op& op) {
  if constexpr (requires { op.Prepare(); }) op.Prepare();
}

// Both halves, for one sum.
template <class Epilogue>
NNET_INLINE void Deliver(const Epilogue& epilogue, int r, int c, float sum) {
  epilogue.Finish(r, c, Pack<float, 1>{{sum}}, epilogue.template Fetch<1>(r, c));
}

// Calls body(epilogue) with the activation as a constant.
template <class Epilogue, class Body>
NNET_INLINE void WithKnownActivation(Epilogue epilogue, Body body) {
  const auto with = [&](Activation constant) {
    epilogue.activation = constant;
    body(epilogue);
  };
  if (epilogue.activation == Activation::kIdentity) return with(Activation::kIdentity);
  if (epilogue.activation == Activation::kSigmoid) return with(Activation::kSigmoid);
  if (epilogue.activation == Activation::kTanh) return with(Activation::kTanh);
  with(Activation::kRelu);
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

  template <int N>
  struct Fetched {
    Pack<T, N> addend;
    Pack<float, N> bias;
  };

  bool IsLinear() const { return bias == nullptr && activation == Activation::kIdentity; }
  bool IsAligned(int n) const {
    return out.IsAligned(n) && addend.IsAligned(n) && MatrixView<const float>{bias}.IsAligned(n);
  }

  template <class Body>
  NNET_INLINE void Specialize(Body body) const {
    if (addend) return body(*this);
    WithKnownActivation(Store{.out = out, .scale = scale, .bias = bias, .activation = activation}, body);
  }

  template <int N>
  NNET_INLINE Fetched<N> Fetch(int r, int c) const {
    Fetched<N> fetched{};
    if (addend) fetched.addend = LoadPack<N>(&addend(r, c));
    if (bias != nullptr) fetched.bias = LoadPack<N>(bias + c);
    return fetched;
  }

  template <int N>
  NNET_INLINE void Finish(int r, int c, Pack<float, N> sums, const Fetched<N>& fetched) const {
    for (int i = 0; i < N; ++i)
      sums[i] = scale * sums[i] + addend_scale * fetched.addend[i] + fetched.bias[i];
    for (int i = 0; i < N; ++i) sums[i] = Activate(activation, sums[i]);
    StorePack(&out(r, c), sums);
  }
};

// out = sum * f'(x), given y = f(x): the sum is a derivative on its way down through an activation.
template <class T>
struct StoreThroughSlope {
  MatrixView<T> out;
  MatrixView<const T> y;
  Activation activation;

  template <int N>
  using Fetched = Pack<T, N>;

  bool IsAligned(int n) const { return out.IsAligned(n) && y.IsAligned(n); }

  template <class Body>
  NNET_INLINE void Specialize(Body body) const {
    WithKnownActivation(*this, body);
  }

  template <int N>
  NNET_INLINE Fetched<N> Fetch(int r, int c) const {
    return LoadPack<N>(&y(r, c));
  }

  template <int N>
  NNET_INLINE void Finish(int r, int c, Pack<float, N> sums, const Fetched<N>& fetched) const {
    for (int i = 0; i < N; ++i) sums[i] *= Slope(activation, fetched[i]);
    StorePack(&out(r, c), sums);
  }
};

// The sum is a gradient G over the batch's N frames. With rate = learning rate * coefficient, in this order:
//   V = clip(momentum * V + G);  W *= 1 - rate * l2 * N;  the L1 step;  W -= rate * V.
// The L1 step moves W towards 0 by rate * l1 * N, but sets W and V to 0 if the whole update would cross it.
// TNet decays after the step, which is the same as a step with a decayed rate.
struct SgdStep {
  WeightView weights;
  MatrixView<float> velocity;  // Absent without momentum.
  const StepValues* step;
  float coefficient, momentum, clip, l1, l2;
  bool decays_last = false;
  float rate = 0, decay = 0, shrink = 0;  // Set by Prepare.

  template <int N>
  struct Fetched {
    WeightView::Fetched<N> w;
    Pack<float, N> v;
  };

  bool IsAligned(int n) const { return weights.IsAligned(n) && velocity.IsAligned(n); }

  // Whether it is W = decay * W - rate * G, which a library's product can do.
  bool IsScaledSum() const { return !velocity && clip == 0 && l1 == 0 && weights.whole; }

  NNET_INLINE void Prepare() {
    rate = step->learn_rate * coefficient;
    decay = 1 - rate * l2 * static_cast<float>(step->num_frames);
    shrink = rate * l1 * static_cast<float>(step->num_frames);
    if (decays_last) rate *= decay;
  }

  template <int N>
  NNET_INLINE Fetched<N> Fetch(int r, int c) const {
    Fetched<N> old{weights.Fetch<N>(r, c), {}};
    if (velocity) old.v = LoadPack<N>(&velocity(r, c));
    return old;
  }

  template <int N>
  NNET_INLINE void Finish(int r, int c, const Pack<float, N>& gradient, const Fetched<N>& old) const {
    Pack<float, N> w, v;
    for (int i = 0; i < N; ++i) {
      v[i] = Clip(momentum * old.v[i] + gradient[i], clip);
      w[i] = weights.Value(old.w, i) * decay;
    }
    if (l1 > 0) {
      for (int i = 0; i < N; ++i) StepL1(w[i], v[i]);
    }
    for (int i = 0; i < N; ++i) w[i] -= rate * v[i];
    weights.Set(r, c, w);
    if (velocity) StorePack(&velocity(r, c), v);
  }

  NNET_INLINE void StepL1(float& w, float& v) const {
    const float shrunk = w - (w > 0 ? shrink : -shrink);
    const bool crosses = (w != 0) & ((shrunk - rate * v > 0) != (w > 0));
    w = crosses | (w == 0) ? 0 : shrunk;
    v = crosses ? 0 : v;
  }
};

}  // namespace senone
