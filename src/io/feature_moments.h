#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/host_matrix.h"

namespace senone {

// Gathers the mean and the standard deviation of each feature.
class FeatureMoments {
 public:
  explicit FeatureMoments(std::vector<double> totals = {0}) : totals_(std::move(totals)) {}

  void Add(const HostMatrix& features);

  // The count of frames, then a sum and a sum of squares for each feature. Those of several sets add up.
  const std::vector<double>& Totals() const { return totals_; }

  std::int64_t Frames() const { return static_cast<std::int64_t>(totals_[0]); }
  int Dim() const { return static_cast<int>(totals_.size() / 2); }
  double Mean(int c) const { return totals_[2 * c + 1] / totals_[0]; }
  double Variance(int c) const { return totals_[2 * c + 2] / totals_[0] - Mean(c) * Mean(c); }

  // Two rows: the means, then the deviations.
  HostMatrix Summary() const;

 private:
  std::vector<double> totals_;
};

// Given two summaries, says how the features differ if they are too far apart to be the same kind.
std::optional<std::string> DescribeMismatch(const HostMatrix& seen, const HostMatrix& trained);

}  // namespace senone
