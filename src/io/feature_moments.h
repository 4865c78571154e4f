#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/host_matrix.h"

namespace senone {

// Gathers the mean and the standard deviation of each feature. It keeps the squared distances from the mean,
// not the squares, so the variance is as exact at any offset.
class FeatureMoments {
 public:
  void Add(const HostMatrix& features);

  // The count of frames, then each feature's mean and its sum of squared distances from that.
  const std::vector<double>& State() const { return state_; }
  void Merge(std::span<const double> other_state);

  std::int64_t Frames() const { return static_cast<std::int64_t>(state_[0]); }
  int Dim() const { return static_cast<int>(state_.size() / 2); }
  double Mean(int c) const { return state_[2 * c + 1]; }
  double Variance(int c) const { return state_[2 * c + 2] / state_[0]; }

  // Whether the feature varies by no more than the rounding of a float, so that it must not be scaled.
  bool IsConstant(int c) const;

  // Two rows: the means, then the deviations, which are 0 for constant features.
  HostMatrix Summary() const;

 private:
  std::vector<double> state_{0};
};

// In a summary of training features: only the mean is known.
constexpr float kUnknownDeviation = -1;

// Given two summaries, says how the features differ if they are too far apart to be the same kind.
std::optional<std::string> DescribeMismatch(const HostMatrix& seen, const HostMatrix& trained);

// Warns if they are. `source` names the features that were seen, and `trained` may be empty.
void WarnOfMismatch(const HostMatrix& seen, const HostMatrix& trained, const std::string& source);

// Warns once if features are unlike the training data's, as soon as there are enough of them to tell.
class FeatureWatch {
 public:
  FeatureWatch(HostMatrix trained, std::string source);

  void Add(const HostMatrix& features);
  void Finish();

 private:
  HostMatrix trained_;
  std::string source_;
  FeatureMoments seen_;
  bool done_;
};

}  // namespace senone
