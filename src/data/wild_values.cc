#include "data/wild_values.h"

#include <algorithm>
#include <cmath>

namespace senone {
namespace {

// At most `most` numbers below `count`, evenly spaced.
std::vector<int> EvenlySpaced(int count, int most) {
  std::vector<int> numbers(std::min(count, most));
  for (int i = 0; i < std::ssize(numbers); ++i)
    numbers[i] = static_cast<int>((2 * std::int64_t{i} + 1) * count / (2 * std::ssize(numbers)));
  return numbers;
}

template <class T>
std::vector<T> FromAllRanks(Ranks& ranks, const std::vector<T>& own) {
  std::vector<T> all;
  for (const std::vector<T>& each : ranks.EachList(own)) all.insert(all.end(), each.begin(), each.end());
  return all;
}

template <class T>
double Quantile(std::vector<T>& values, double share) {
  const auto at =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

}  // namespace

WildValueFinder::WildValueFinder(const ExampleStore& store, int dim, Ranks& ranks) {
  constexpr int kUtterances = 256, kFramesOfEach = 32;
  constexpr double kLeastLimit = 100;
  const std::vector<int> sample = EvenlySpaced(store.Size(), std::max(kUtterances / ranks.Count(), 1));
  std::vector<float> frames;
  for (const int number : sample) {
    const HostMatrix features = store.Read({&number, 1}).features;
    for (const int t : EvenlySpaced(features.rows, kFramesOfEach))
      frames.insert(frames.end(), features.Row(t).begin(), features.Row(t).end());
  }
  frames = FromAllRanks(ranks, frames);
  if (frames.empty()) return;
  MeasureRanges(frames, dim);

  // Features with long tails, such as power spectra, reach far in most utterances, and much further in some.
  std::vector<double> reaches;
  reaches.reserve(sample.size());
  for (const int number : sample) reaches.push_back(FarthestIn(store.Read({&number, 1}).features).reach);
  reaches = FromAllRanks(ranks, reaches);
  limit_ = kLeastLimit * std::pow(std::max(Quantile(reaches, 0.5), 1.0), 2);
}

void WildValueFinder::MeasureRanges(std::span<const float> frames, int dim) {
  std::vector<double> ranges;
  std::vector<float> column(frames.size() / dim);
  for (int c = 0; c < dim; ++c) {
    for (std::size_t t = 0; t < column.size(); ++t) column[t] = frames[t * dim + c];
    medians_.push_back(Quantile(column, 0.5));
    ranges.push_back(Quantile(column, 0.9) - Quantile(column, 0.1));
  }
  // A feature that seldom changes, such as a flag, has no range of its own.
  const double fallback = std::max(std::ranges::max(ranges), 1.0);
  for (const double range : ranges) inverse_ranges_.push_back(1 / (range > 0 ? range : fallback));
}

WildValueFinder::Farthest WildValueFinder::FarthestIn(const HostMatrix& features) const {
  Farthest farthest;
  for (int t = 0; t < features.rows; ++t) {
    for (int c = 0; c < std::ssize(medians_); ++c) {
      if (const double reach = std::abs(features(t, c) - medians_[c]) * inverse_ranges_[c];
          reach > farthest.reach)
        farthest = {reach, t, c, features(t, c)};
    }
  }
  return farthest;
}

}  // namespace senone
