#pragma once

#include "base/host_matrix.h"
#include "base/log.h"

namespace senone {

// Fails unless features, if there are any, are finite and `dim` wide.
inline void CheckFeatures(const HostMatrix& features, int dim, bool is_finite) {
  if (features.rows == 0) return;
  if (features.cols != dim)
    Fail("the features have dimension {}, but the model takes {}", features.cols, dim);
  if (!is_finite) Fail("the features hold NaN or infinity");
}

inline void CheckFeatures(const HostMatrix& features, int dim) {
  CheckFeatures(features, dim, AllFinite(features.values));
}

}  // namespace senone
