// The number types and scalar formulas that CPU loops and CUDA kernels share.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#define NNET_INLINE __host__ __device__ __forceinline__
#else
#define NNET_INLINE [[gnu::always_inline]] inline
#endif

namespace senone {

NNET_INLINE std::uint32_t BitsOf(float value) {
#ifdef __CUDA_ARCH__
  return __float_as_uint(value);
#else
  return std::bit_cast<std::uint32_t>(value);
#endif
}

NNET_INLINE float FloatOfBits(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __uint_as_float(bits);
#else
  return std::bit_cast<float>(bits);
#endif
}

// The upper half of a float. It is storage only: arithmetic converts it to float.
struct Bf16 {
  std::uint16_t bits;

  Bf16() = default;

  // Rounds to the nearest, ties to even. Every NaN becomes 0x7fff.
  NNET_INLINE Bf16(float value) {
#ifdef __CUDA_ARCH__
    bits = __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
    const std::uint32_t wide = BitsOf(value);
    bits = value != value ? 0x7fff : (wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
#endif
  }

  NNET_INLINE operator float() const { return FloatOfBits(std::uint32_t{bits} << 16); }
};

template <std::integral Int>
NNET_INLINE constexpr Int CeilDiv(Int value, Int divisor) {
  return (value + divisor - 1) / divisor;
}

template <std::integral Int>
NNET_INLINE constexpr Int RoundUp(Int value, Int multiple) {
  return CeilDiv(value, multiple) * multiple;
}

// NaN stays NaN, so that divergence is never hidden.
template <class T>
NNET_INLINE T Clamp(T x, T low, T high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

// To +-limit; a limit of 0 turns it off.
NNET_INLINE float Clip(float x, float limit) {
  const float bound = limit > 0 ? limit : INFINITY;
  return Clamp(x, -bound, bound);
}

// On the CPU, std::exp would keep loops scalar. This is 2^n e^r, with x = n ln 2 + r and |r| <= ln 2 / 2,
// where the Taylor series to r^6 is good to 2e-7. It saturates at about 1e-38 and 1e38.
NNET_INLINE float Exp(float x) {
#ifdef __CUDA_ARCH__
  float power = 0;  // As __expf, less its extra steps for denormal results.
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504F));
  return power;
#else
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  x = Clamp(x, -87.0F, 87.0F);
  const float shifted = x * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  // ln 2 in two parts: the first product is exact.
  const float r = x - n * 0.693359375F + n * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1 / 6.0F + r * (1 / 24.0F + r * (1 / 120.0F + r * (1 / 720.0F))))));
  return series * std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127) << 23);
#endif
}

// Likewise for std::log: x = 2^n m with m within a factor of sqrt 2 from 1, and ln m = 2 atanh((m - 1) / (m +
// 1)). Anything but a positive finite number gives NaN or infinity.
NNET_INLINE float Ln(float x) {
#ifdef __CUDA_ARCH__
  return logf(x);
#else
  constexpr std::int32_t kSqrtHalfBits = 0x3f3504f3;
  const std::int32_t n = (std::bit_cast<std::int32_t>(std::abs(x)) - kSqrtHalfBits) >> 23;
  const auto m = std::bit_cast<float>(std::bit_cast<std::int32_t>(std::abs(x)) - n * (1 << 23));
  const float z = (m - 1) / (m + 1), square = z * z;
  const float series = 2 * z * (1 + square * (1 / 3.0F + square * (1 / 5.0F + square * (1 / 7.0F))));
  const float result = series + static_cast<float>(n) * 0.693147181F;
  return (x > 0) & (x < INFINITY) ? result : NAN;
#endif
}

// ln(e^a + e^b), for finite a and b.
NNET_INLINE float LogOfSum(float a, float b) {
  const float larger = a > b ? a : b, sum = 1 + Exp(-std::abs(a - b));
#ifdef __CUDA_ARCH__
  return larger + __logf(sum);
#else
  return larger + Ln(sum);
#endif
}

NNET_INLINE float Sigmoid(float x) {
#ifdef __CUDA_ARCH__
  float inverse = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(1 + Exp(-x)));
  return inverse;
#else
  return 1 / (1 + Exp(-x));
#endif
}

// Near 0, where 2 sigmoid(2x) - 1 cancels, the Taylor series takes over.
NNET_INLINE float Tanh(float x) {
  const float square = x * x;
  const float series = x * (1 + square * (-1 / 3.0F + square * (2 / 15.0F + square * (-17 / 315.0F))));
  const float formula = 2 * Sigmoid(2 * x) - 1;
  return square < 0.0625F ? series : formula;
}

enum class Activation : std::uint8_t { kIdentity, kSigmoid, kTanh, kRelu };

NNET_INLINE bool IsBounded(Activation f) { return f == Activation::kSigmoid || f == Activation::kTanh; }

NNET_INLINE float Activate(Activation f, float x) {
  if (f == Activation::kSigmoid) return Sigmoid(x);
  if (f == Activation::kTanh) return Tanh(x);
  return f == Activation::kRelu && x < 0 ? 0 : x;
}

// The derivative f'(x), from the output y = f(x).
NNET_INLINE float Slope(Activation f, float y) {
  if (f == Activation::kSigmoid) return y * (1 - y);
  if (f == Activation::kTanh) return 1 - y * y;
  return f == Activation::kRelu && y <= 0 ? 0 : 1;
}

// Stateless random bits: MurmurHash3's finaliser over a key and a counter.
NNET_INLINE std::uint32_t Hash(std::uint32_t key, std::uint32_t counter) {
  std::uint32_t h = key ^ (counter * 0x9e3779b9U);
  h = (h ^ (h >> 16)) * 0x85ebca6bU;
  h = (h ^ (h >> 13)) * 0xc2b2ae35U;
  return h ^ (h >> 16);
}

}  // namespace senone
