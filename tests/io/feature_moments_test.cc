#include "io/feature_moments.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

namespace senone {
namespace {

TEST(FeatureMoments, AreExactAtAnyOffsetAndScale) {
  std::array<FeatureMoments, 2> halves;
  for (int i = 0; i < 100000; ++i) {
    const float step = i % 2 == 0 ? -1 : 1;
    halves[i % 2].Add({1, 4, {1e6F + step, 1e-20F * step, 1e30F * step, -15.942385F}});
  }
  halves[0].Merge(halves[1].State());
  halves[0].Merge(FeatureMoments().State());
  const HostMatrix summary = halves[0].Summary();
  EXPECT_EQ(summary.values, (std::vector<float>{1e6F, 0, 0, -15.942385F, 1, 1e-20F, 1e30F, 0}));
}

TEST(FeatureMoments, CountRoundingAsNoChange) {
  FeatureMoments moments;
  moments.Add({2, 1, {-15.94F, std::nextafter(-15.94F, 0.0F)}});
  EXPECT_TRUE(moments.IsConstant(0));
}

TEST(DescribeMismatch, NoticesAWrongMeanInTheStaticFeaturesAlone) {
  const auto differs = [](int dim, int moved, float distance) {
    HostMatrix trained = HostMatrix::Zeros(2, dim);
    for (int c = 0; c < dim; ++c) trained(1, c) = 2;
    HostMatrix seen = trained;
    for (int c = 0; c < moved; ++c) seen(0, c) = 2 * distance;
    return DescribeMismatch(seen, trained).has_value();
  };
  EXPECT_TRUE(differs(39, 13, 2));
  EXPECT_TRUE(differs(52, 13, -2));
  EXPECT_TRUE(differs(39, 1, 5));
  EXPECT_FALSE(differs(39, 2, 2));
  EXPECT_FALSE(differs(39, 39, 1));
}

}  // namespace
}  // namespace senone
