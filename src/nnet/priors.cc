#include "nnet/priors.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/log.h"
#include "cumatrix/ops/row_ops.h"

namespace senone {

std::vector<float> LogPriors(std::span<const float> counts, float scale, float floor) {
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  if (!AllFinite(counts) || total <= 0 || std::ranges::min(counts) < 0) {
    Fail("the counts must be finite and not negative, and not all zero");
  }
  const double disabled = std::sqrt(std::numeric_limits<float>::max());
  std::vector<float> log_priors;
  for (const float count : counts) {
    const double share = count / total;
    log_priors.push_back(
        static_cast<float>(scale * (share < floor ? disabled : std::log(share + kProbabilityFloor))));
  }
  return log_priors;
}

}  // namespace senone
