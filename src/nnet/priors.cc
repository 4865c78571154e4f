#include "nnet/priors.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/log.h"
#include "cumatrix/ops/row_ops.h"

namespace senone {

double TotalOfCounts(std::span<const float> counts) {
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  if (!AllFinite(counts) || total <= 0 || std::ranges::min(counts) < 0) {
    Fail("the counts must be finite and not negative, and not all zero");
  }
  return total;
}

std::vector<float> LogPriors(std::span<const float> counts, float scale, float floor) {
  const double total = TotalOfCounts(counts);
  const double disabled = std::sqrt(std::numeric_limits<float>::max());
  std::vector<float> log_priors;
  for (const float count : counts) {
    const double share = count / total;
    log_priors.push_back(
        static_cast<float>(scale * (share < floor ? disabled : std::log(share + kProbabilityFloor))));
  }
  return log_priors;
}

std::vector<float> WithUnseenClassesNeutral(std::vector<float> counts) {
  double total = 0, seen = 0;
  for (const float count : counts) {
    if (count == kCountOfUnseenClass) continue;
    total += count;
    ++seen;
  }
  if (seen > 0) std::ranges::replace(counts, kCountOfUnseenClass, static_cast<float>(total / seen));
  return counts;
}

std::vector<float> CountsAfterFurtherTraining(std::span<const float> before, std::span<const float> now) {
  double seen_before = 0, seen_now = 0;  // The totals of the classes that the new data has.
  for (std::size_t c = 0; c < now.size(); ++c) {
    if (now[c] == kCountOfUnseenClass) continue;
    seen_before += before[c];
    seen_now += now[c];
  }
  std::vector<float> counts(before.begin(), before.end());
  for (std::size_t c = 0; c < now.size(); ++c) {
    if (now[c] == kCountOfUnseenClass) continue;
    const double scaled = seen_before > 0 ? now[c] * seen_before / seen_now : now[c];
    counts[c] = static_cast<float>((before[c] + scaled) / 2);
  }
  return counts;
}

}  // namespace senone
