#pragma once

#include <algorithm>
#include <cstdint>

#include "cumatrix/matrix_view.h"

namespace senone {

// Weights in float32. Those that bfloat16 products read are kept in two halves: the nearest bfloat16, and
// what that lacks in the float's last 16 bits. No bit is lost, and an update writes four bytes a weight, not
// the six of a float and its copy.
struct WeightView {
  MatrixView<float> whole;  // Without data if they are in halves, but always of their shape.
  MatrixView<Bf16> upper = {};
  MatrixView<std::int16_t> lower = {};

  template <int N>
  struct Fetched {
    Pack<float, N> whole;
    Pack<Bf16, N> upper;
    Pack<std::int16_t, N> lower;
  };

  bool IsAligned(int n) const { return whole.IsAligned(n) && upper.IsAligned(n) && lower.IsAligned(n); }

  template <int N>
  NNET_INLINE Fetched<N> Fetch(int r, int c) const {
    if (whole) return {LoadPack<N>(&whole(r, c)), {}, {}};
    return {{}, LoadPack<N>(&upper(r, c)), LoadPack<N>(&lower(r, c))};
  }

  template <int N>
  NNET_INLINE float Value(const Fetched<N>& fetched, int i) const {
    return whole ? fetched.whole[i]
                 : FloatOfBits((std::uint32_t{fetched.upper[i].bits} << 16) + fetched.lower[i]);
  }

  NNET_INLINE float operator()(int r, int c) const { return Value(Fetch<1>(r, c), 0); }

  template <int N>
  NNET_INLINE void Set(int r, int c, const Pack<float, N>& values) const {
    if (whole) return StorePack(&whole(r, c), values);
    Pack<Bf16, N> high;
    Pack<std::int16_t, N> low;
    for (int i = 0; i < N; ++i) {
      // A GPU's NaN is all ones, which rounding would carry into the sign.
      const auto bits =
          static_cast<std::uint32_t>(std::min(static_cast<std::int32_t>(BitsOf(values[i])), 0x7fc00000));
      high[i].bits = (bits + 0x8000) >> 16;
      low[i] = static_cast<std::int16_t>(bits);
    }
    StoreAsIs(&upper(r, c), high);
    StoreAsIs(&lower(r, c), low);
  }
};

// An element-wise operation, between whole weights and halves.
struct CopyWeights {
  WeightView from, to;

  NNET_INLINE void operator()(int r, int c) const { to.Set<1>(r, c, {{from(r, c)}}); }
};

// Another, which clears the weights whose mask is 0.
struct MaskWeights {
  WeightView weights;
  MatrixView<const float> mask;

  NNET_INLINE void operator()(int r, int c) const {
    const float weight = weights(r, c);
    weights.Set<1>(r, c, {{mask(r, c) > 0 ? weight : 0.0F}});
  }
};

}  // namespace senone
