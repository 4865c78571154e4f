#include "io/feature_moments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace senone {

void FeatureMoments::Add(const HostMatrix& features) {
  if (features.rows == 0) return;
  totals_.resize(2 * features.cols + 1);
  for (int t = 0; t < features.rows; ++t) {
    const std::span<const float> frame = features.Row(t);
    for (std::size_t c = 0; c < frame.size(); ++c) {
      totals_[2 * c + 1] += frame[c];
      totals_[2 * c + 2] += double{frame[c]} * frame[c];
    }
  }
  totals_[0] += features.rows;
}

HostMatrix FeatureMoments::Summary() const {
  HostMatrix summary = HostMatrix::Zeros(2, Dim());
  for (int c = 0; c < summary.cols; ++c) {
    summary(0, c) = static_cast<float>(Mean(c));
    summary(1, c) = static_cast<float>(std::sqrt(std::max(Variance(c), 0.0)));
  }
  return summary;
}

// Medians over the features, as a few (an i-vector, say) may well be constant for one speaker. Speakers and
// rooms stay well inside these limits; a missing mean or variance normalisation does not.
std::optional<std::string> DescribeMismatch(const HostMatrix& seen, const HostMatrix& trained) {
  constexpr float kFarthestMean = 1.5F, kLargestRatio = 2;
  std::vector<float> distances, ratios;
  for (int c = 0; c < trained.cols; ++c) {
    if (trained(1, c) == 0 || seen(1, c) == 0) continue;
    distances.push_back(std::abs(seen(0, c) - trained(0, c)) / trained(1, c));
    ratios.push_back(seen(1, c) / trained(1, c));
  }
  if (distances.empty()) return std::nullopt;
  const auto median = [](std::vector<float>& values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
  };
  const float distance = median(distances), ratio = median(ratios);
  if (distance < kFarthestMean && ratio < kLargestRatio && ratio > 1 / kLargestRatio) return std::nullopt;
  return fmt::format(
      "a typical feature's mean is {:.2g} standard deviations away, and its spread is {:.2g} times as large",
      distance, ratio);
}

}  // namespace senone
