#include "nnet/priors.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "base/error.h"

namespace senone {
namespace {

TEST(LogPriors, AreScaledLogarithmsOfShares) {
  const std::vector<float> priors = LogPriors(std::vector<float>{2, 6}, 0.5F, 1e-10F);
  ASSERT_EQ(priors.size(), 2);
  EXPECT_NEAR(priors[0], 0.5 * std::log(0.25), 1e-6);
  EXPECT_NEAR(priors[1], 0.5 * std::log(0.75), 1e-6);
}

TEST(LogPriors, RuleOutClassesBelowTheFloor) {
  const std::vector<float> priors = LogPriors(std::vector<float>{0, 1, 999}, 1, 0.01F);
  for (const float rare : {priors.at(0), priors.at(1)})
    EXPECT_TRUE(rare > 1e18F && std::isfinite(rare)) << rare;
  EXPECT_NEAR(priors.at(2), std::log(0.999), 1e-6);
}

TEST(ClassCounts, OfUnseenClassesBecomeTheMeanOfTheOthers) {
  EXPECT_EQ(WithUnseenClassesNeutral({10.5F, 0.5F, 30.5F}), (std::vector{10.5F, 20.5F, 30.5F}));
}

TEST(ClassCounts, AfterFurtherTrainingWeighBothSetsEquallyAndKeepWhatIsLacking) {
  EXPECT_EQ(CountsAfterFurtherTraining(std::vector<float>{3000, 1000, 700}, std::vector<float>{4, 4, 0.5F}),
            (std::vector<float>{2500, 1500, 700}));
}

TEST(LogPriors, RefuseCountsThatAreNoDistribution) {
  for (const std::vector<float>& counts :
       std::vector<std::vector<float>>{{}, {0, 0}, {3, -1}, {1, NAN}, {1, INFINITY}})
    EXPECT_THROW(LogPriors(counts, 1, 0), Error) << testing::PrintToString(counts);
}

}  // namespace
}  // namespace senone
