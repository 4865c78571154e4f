#include "io/feature_moments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

// The value that one in `parts` of them reach.
float ReachedByOneIn(std::size_t parts, std::vector<float> values) {
  std::ranges::sort(values, std::greater());
  return values[(values.size() - 1) / parts];
}

}  // namespace

void FeatureMoments::Add(const HostMatrix& features) {
  if (features.rows == 0) return;
  std::vector<double> own(2 * features.cols + 1);
  own[0] = features.rows;
  for (int t = 0; t < features.rows; ++t) {
    for (int c = 0; c < features.cols; ++c) own[2 * c + 1] += features(t, c);
  }
  for (int c = 0; c < features.cols; ++c) own[2 * c + 1] /= features.rows;
  for (int t = 0; t < features.rows; ++t) {
    for (int c = 0; c < features.cols; ++c) {
      const double distance = features(t, c) - own[2 * c + 1];
      own[2 * c + 2] += distance * distance;
    }
  }
  Merge(own);
}

// For sets of n and m frames whose means are d apart, the sums of squared distances add, with d^2 nm / (n +
// m).
void FeatureMoments::Merge(std::span<const double> other_state) {
  if (other_state[0] == 0) return;
  state_.resize(other_state.size());
  const double share = other_state[0] / (state_[0] + other_state[0]);
  for (int c = 0; c < Dim(); ++c) {
    const double apart = other_state[2 * c + 1] - Mean(c);
    state_[2 * c + 1] += apart * share;
    state_[2 * c + 2] += other_state[2 * c + 2] + apart * apart * state_[0] * share;
  }
  state_[0] += other_state[0];
}

bool FeatureMoments::IsConstant(int c) const {
  using Float = std::numeric_limits<float>;
  return std::sqrt(Variance(c)) <= 2 * Float::epsilon() * std::abs(Mean(c)) + Float::min();
}

HostMatrix FeatureMoments::Summary() const {
  HostMatrix summary = HostMatrix::Zeros(2, Dim());
  for (int c = 0; c < summary.cols; ++c) {
    summary(0, c) = static_cast<float>(Mean(c));
    summary(1, c) = IsConstant(c) ? 0 : static_cast<float>(std::sqrt(Variance(c)));
  }
  return summary;
}

// Speakers and rooms stay well inside these limits; a missing mean or variance normalisation does not. A
// wrong mean shows only in the static features, which with deltas are a third or a quarter of all, and in
// cepstra mostly in the first. Features that are constant, as an i-vector is for one speaker, say nothing.
std::optional<std::string> DescribeMismatch(const HostMatrix& seen, const HostMatrix& trained) {
  constexpr float kFarForMany = 1.5F, kFarForOne = 4, kLargestRatio = 2;
  std::vector<float> distances, ratios, inverse_ratios;
  for (int c = 0; c < trained.cols; ++c) {
    if (trained(1, c) == 0 || seen(1, c) == 0) continue;
    const float deviation = trained(1, c) == kUnknownDeviation ? seen(1, c) : trained(1, c);
    distances.push_back(std::abs(seen(0, c) - trained(0, c)) / deviation);
    ratios.push_back(seen(1, c) / deviation);
    inverse_ratios.push_back(deviation / seen(1, c));
  }
  if (distances.empty()) return std::nullopt;
  if (const float far = ReachedByOneIn(8, distances); far >= kFarForMany)
    return fmt::format("an eighth of the features have a mean {:.2g} standard deviations away or more", far);
  if (const float far = std::ranges::max(distances); far >= kFarForOne)
    return fmt::format("one feature's mean is {:.2g} standard deviations away", far);
  if (const float ratio = ReachedByOneIn(4, ratios); ratio >= kLargestRatio)
    return fmt::format("a quarter of the features spread {:.2g} times as widely or more", ratio);
  if (const float ratio = ReachedByOneIn(4, inverse_ratios); ratio >= kLargestRatio)
    return fmt::format("a quarter of the features spread {:.2g} times as widely or less", 1 / ratio);
  return std::nullopt;
}

void WarnOfMismatch(const HostMatrix& seen, const HostMatrix& trained, const std::string& source) {
  if (const auto mismatch = DescribeMismatch(seen, trained)) {
    Warn(
        "the features in {} are far from those that the model was trained on: {}. Were both normalised "
        "(CMVN) alike?",
        source, *mismatch);
  }
}

FeatureWatch::FeatureWatch(HostMatrix trained, std::string source)
    : trained_(std::move(trained)), source_(std::move(source)), done_(trained_.rows == 0) {}

void FeatureWatch::Add(const HostMatrix& features) {
  constexpr int kPlenty = 3000;
  if (!done_) seen_.Add(features);
  if (seen_.Frames() >= kPlenty) Finish();
}

void FeatureWatch::Finish() {
  constexpr int kFewest = 50;
  if (!std::exchange(done_, true) && seen_.Frames() >= kFewest)
    WarnOfMismatch(seen_.Summary(), trained_, source_);
}

}  // namespace senone
