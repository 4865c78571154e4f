// Element-wise operations. A back end calls op(r, c) for every element, in any order or all at once, so no
// element reads what another writes. Arithmetic is in float, whatever the storage type.
// Those that carry the most traffic also offer Run<N>, for N neighbours at once if IsAligned(N). N is
// the operation's kPack, or else 4. The CPU's compiler vectorises the plain loop, unless kReadsTables is set.
#pragma once

#include "cumatrix/ops/epilogues.h"

namespace senone {

// Sends each element of a matrix through an epilogue: copies, casts, activations and their derivatives.
template <class In, class Epilogue>
struct Map {
  MatrixView<const In> in;
  Epilogue epilogue;

  NNET_INLINE void Prepare() { senone::Prepare(epilogue); }
  bool IsAligned(int n) const { return in.IsAligned(n) && epilogue.IsAligned(n); }
  NNET_INLINE void operator()(int r, int c) const { Run<1>(r, c); }

  template <int N>
  NNET_INLINE void Run(int r, int c) const {
    const Pack<In, N> stored = LoadPack<N>(&in(r, c));
    Pack<float, N> values;
    for (int i = 0; i < N; ++i) values[i] = stored[i];
    epilogue.Finish(r, c, values, epilogue.template Fetch<N>(r, c));
  }
};

template <class T>
struct Fill {
  MatrixView<T> out;
  float value;

  bool IsAligned(int n) const { return out.IsAligned(n); }
  NNET_INLINE void operator()(int r, int c) const { Run<1>(r, c); }

  template <int N>
  NNET_INLINE void Run(int r, int c) const {
    Pack<float, N> values;
    for (int i = 0; i < N; ++i) values[i] = value;
    StorePack(&out(r, c), values);
  }
};

// out(r, c) += column(r).
struct AddColumn {
  MatrixView<const float> column;
  MatrixView<float> out;

  NNET_INLINE void operator()(int r, int c) const { out(r, c) += column(r, 0); }
};

// out(r, :) = in(indices[r], :).
struct GatherRows {
  MatrixView<const float> in;
  const int* indices;
  MatrixView<float> out;

  NNET_INLINE void operator()(int r, int c) const { out(r, c) = in(indices[r], c); }
};

// out = in * (sign >= 0 ? positive : negative), with a pair of factors for each column.
template <class T>
struct ScaleBySign {
  MatrixView<const T> in, sign;
  const float *positive, *negative;
  MatrixView<T> out;

  NNET_INLINE void operator()(int r, int c) const {
    const float above = positive[c], below = negative[c];
    out(r, c) = in(r, c) * (sign(r, c) >= 0 ? above : below);
  }
};

// Gives value * mask / (1 - rate). The mask follows from the step's key, so the backward pass draws it again.
// The default drops nothing.
struct DropMask {
  float rate = 0;
  const StepValues* step = nullptr;
  std::uint32_t key = 0;  // Differs between layers.
  float gain = 1;         // Set by Prepare.

  NNET_INLINE void Prepare() {
    if (step == nullptr) return;
    key = Hash(step->random_key, key);
    if (step->dropout_rate != StepValues::kOwnRate) rate = step->dropout_rate;
    gain = 1 / (1 - rate);
  }
  NNET_INLINE float operator()(int r, int c, float value) const {
    if (rate == 0) return value;
    const float uniform = static_cast<float>(static_cast<int>(Hash(Hash(key, r), c) >> 8)) * 0x1p-24F;
    const float kept = value * gain;
    return uniform < rate ? 0.0F : kept;
  }
};

template <class T>
struct Drop {
  MatrixView<const T> in;
  MatrixView<T> out;
  DropMask mask;

  NNET_INLINE void Prepare() { mask.Prepare(); }
  NNET_INLINE void operator()(int r, int c) const { out(r, c) = mask(r, c, in(r, c)); }
};

}  // namespace senone
