#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/host_matrix.h"

namespace senone {

// Gathers the mean and the standard deviation of each feature.
class FeatureMoments {
 public:
  void Add(const HostMatrix& features);

  std::int64_t Frames() const { return frames_; }
  int Dim() const { return static_cast<int>(sums_.size()); }
  double Mean(int c) const { return sums_[c] / static_cast<double>(frames_); }
  double Variance(int c) const { return squares_[c] / static_cast<double>(frames_) - Mean(c) * Mean(c); }

  // Two rows: the means, then the deviations.
  HostMatrix Summary() const;

 private:
  std::vector<double> sums_, squares_;
  std::int64_t frames_ = 0;
};

// Given two summaries, says how the features differ if they are too far apart to be the same kind.
std::optional<std::string> DescribeMismatch(const HostMatrix& seen, const HostMatrix& trained);

}  // namespace senone
