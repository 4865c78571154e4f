#include "search/posterior_check.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace senone {
namespace {

TEST(RefusePosteriors, RefusesOnlyScoresThatAreProbabilitiesInEveryFrame) {
  EXPECT_THROW(RefusePosteriors({2, 3, {0.99F, 0, 0.001F, 0.33F, 0.33F, 0.33F}}), Error);
  EXPECT_NO_THROW(RefusePosteriors({2, 3, {1, 0, 0, 2, -0.5F, -0.5F}}));
  EXPECT_NO_THROW(RefusePosteriors({1, 3, {0, 50, 0}}));
  EXPECT_NO_THROW(RefusePosteriors({}));
}

}  // namespace
}  // namespace senone
