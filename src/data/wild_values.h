// Finds feature values that lie so far from the rest that they would ruin the normalisation or an update.
#pragma once

#include <span>
#include <vector>

#include "base/host_matrix.h"
#include "data/example_store.h"
#include "ranks/ranks.h"

namespace senone {

// Measures by quantiles, which the values that it looks for do not move. A feature's range is the distance
// between its first and last decile, and a value's reach is its distance from the median, in ranges.
class WildValueFinder {
 public:
  struct Farthest {
    double reach = 0;
    int frame = 0, feature = 0;
    float value = 0;
  };

  // Learns what is usual from the utterances that all ranks have stored, of `dim` features.
  WildValueFinder(const ExampleStore& store, int dim, Ranks& ranks);

  Farthest FarthestIn(const HostMatrix& features) const;
  bool IsWild(const Farthest& value) const { return value.reach > limit_; }

 private:
  void MeasureRanges(std::span<const float> frames, int dim);

  std::vector<double> medians_, inverse_ranges_;
  double limit_ = 0;
};

}  // namespace senone
