#include "cumatrix/scalar.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

namespace senone {
namespace {

// The largest relative error over points spread evenly from `low` to `high`.
double WorstError(double low, double high, const std::function<float(float)>& fast,
                  const std::function<double(double)>& exact) {
  constexpr int kPoints = 20001;
  double worst = 0;
  for (int i = 0; i < kPoints; ++i) {
    const auto x = static_cast<float>(low + (high - low) * (i + 0.25) / kPoints);
    const double error = std::abs(fast(x) / exact(x) - 1);
    if (std::isnan(error)) return error;
    worst = std::max(worst, error);
  }
  return worst;
}

TEST(Scalar, ExpIsAccurateAndSaturates) {
  EXPECT_LT(WorstError(-87, 87, [](float x) { return Exp(x); }, [](double x) { return std::exp(x); }), 4e-7);
  EXPECT_EQ(Exp(0), 1);
  EXPECT_LT(Exp(-INFINITY), 1e-37F);
  EXPECT_GE(Exp(-INFINITY), 0);
  EXPECT_GT(Exp(INFINITY), 1e37F);
}

TEST(Scalar, LnIsAccurateAtEveryScale) {
  for (const double scale : {1e-36, 1e-20, 1e-3, 1.0, 1e5, 1e37})
    EXPECT_LT(WorstError(
                  scale / 4, scale * 4, [](float x) { return Ln(x); }, [](double x) { return std::log(x); }),
              5e-7)
        << scale;
  EXPECT_EQ(Ln(1), 0);
  for (const float x : {0.0F, -1.0F, INFINITY}) EXPECT_FALSE(std::isfinite(Ln(x))) << x;
}

TEST(Scalar, SigmoidIsAccurateInBothTails) {
  EXPECT_LT(WorstError(
                -80, 80, [](float x) { return Sigmoid(x); }, [](double x) { return 1 / (1 + std::exp(-x)); }),
            5e-7);
  EXPECT_EQ(Sigmoid(INFINITY), 1);
  EXPECT_NEAR(Sigmoid(-INFINITY), 0, 1e-37);
}

TEST(Scalar, TanhIsAccurateNearZeroToo) {
  for (const double limit : {1e-10, 0.5, 20.0})
    EXPECT_LT(WorstError(
                  -limit, limit, [](float x) { return Tanh(x); }, [](double x) { return std::tanh(x); }),
              2e-6)
        << limit;
  EXPECT_EQ(Tanh(INFINITY), 1);
  EXPECT_EQ(Tanh(-1e30F), -1);
}

TEST(Scalar, NanStaysNan) {
  for (const float result : {Exp(NAN), Ln(NAN), Sigmoid(NAN), Tanh(NAN), Clip(NAN, 1), Clip(NAN, 0),
                             Activate(Activation::kRelu, NAN), Activate(Activation::kIdentity, NAN)}) {
    EXPECT_TRUE(std::isnan(result));
  }
  // Rounding would carry the first into the sign, and truncating would make the second infinite.
  for (const std::uint32_t bits : {0x7fffffffU, 0x7f800001U, 0xffffffffU})
    EXPECT_TRUE(std::isnan(float{Bf16(std::bit_cast<float>(bits))})) << bits;
}

TEST(Scalar, ClipIsOffAtZero) {
  EXPECT_EQ(Clip(-3, 2), -2);
  EXPECT_EQ(Clip(3, 2), 2);
  EXPECT_EQ(Clip(1, 2), 1);
  EXPECT_EQ(Clip(-1e30F, 0), -1e30F);
}

TEST(Scalar, Bf16RoundsToTheNearestAndTiesToEven) {
  const auto rounded = [](std::uint32_t bits) -> std::uint32_t {
    return Bf16(std::bit_cast<float>(bits)).bits;
  };
  for (const std::uint32_t sign : {0U, 0x8000U}) {
    for (std::uint32_t upper = sign; upper < sign + 0x7f80; ++upper) {
      ASSERT_EQ(rounded(upper << 16), upper);
      ASSERT_EQ(rounded(upper << 16 | 0x7fff), upper);
      ASSERT_EQ(rounded(upper << 16 | 0x8000), upper + upper % 2);
      ASSERT_EQ(rounded(upper << 16 | 0x8001), upper + 1);
    }
  }
  EXPECT_EQ(float{Bf16(-INFINITY)}, -INFINITY);
}

}  // namespace
}  // namespace senone
