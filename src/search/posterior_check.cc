#include "search/posterior_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/log.h"

namespace senone {

void RefusePosteriors(const HostMatrix& scores) {
  constexpr double kRounding = 0.05;  // Of text with few digits, or of a compressed matrix.
  if (scores.rows == 0 || scores.cols < 2) return;
  for (int t = 0; t < scores.rows; ++t) {
    const std::span<const float> frame = scores.Row(t);
    const bool sums_to_one = std::abs(std::reduce(frame.begin(), frame.end(), 0.0) - 1) <= kRounding;
    if (!sums_to_one || std::ranges::min(frame) < 0) return;
  }
  Fail("these scores are posteriors, not log-likelihoods; give nnet-forward --log-likelihoods");
}

}  // namespace senone
