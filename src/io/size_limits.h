// How large an array in a file may be. The rows of a matrix are the frames of an utterance.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "base/log.h"

namespace senone {

constexpr int kLongestSide = 1 << 24;
constexpr int kMostArrayValues = std::numeric_limits<int>::max();

// For an array whose length is stated, or known so far. `unit` is what it counts, in the plural.
inline void CheckLength(std::int64_t length, std::string_view unit) {
  if (length < 0) Fail("the number of {}, {}, is negative", unit, length);
  if (length > kLongestSide) Fail("{} {} are too many; the limit is {}", length, unit, kLongestSide);
}

// Rows of no values would take no bytes, so the file's size would not bound the work that they make.
inline void CheckMatrixSize(int rows, int cols) {
  CheckLength(rows, "rows");
  CheckLength(cols, "columns");
  if (rows > 0 && cols == 0) Fail("the matrix has {} rows, but no columns", rows);
  if (std::int64_t{rows} * cols > kMostArrayValues)
    Fail("{} x {} values are too many; the limit is {}", rows, cols, kMostArrayValues);
}

}  // namespace senone
