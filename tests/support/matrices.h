// Matrices on the host: random ones to feed the code, float64 ones to judge it by, and comparisons.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "base/host_matrix.h"
#include "base/random.h"
#include "cumatrix/scalar.h"

namespace senone {

struct Matrix64 {
  int rows = 0;
  int cols = 0;
  std::vector<double> values;

  Matrix64() = default;
  Matrix64(int num_rows, int num_cols)
      : rows(num_rows), cols(num_cols), values(static_cast<std::size_t>(rows) * cols) {}
  Matrix64(const HostMatrix& floats)  // Implicit, as float to double is.
      : rows(floats.rows), cols(floats.cols), values(floats.values.begin(), floats.values.end()) {}

  double& operator()(int r, int c) { return values[static_cast<std::size_t>(r) * cols + c]; }
  double operator()(int r, int c) const { return values[static_cast<std::size_t>(r) * cols + c]; }
};

// Gives the element (r, c).
using Formula = std::function<double(int r, int c)>;

HostMatrix Tabulate(int rows, int cols, const Formula& formula);
Matrix64 Tabulate64(int rows, int cols, const Formula& formula);
HostMatrix Filled(int rows, int cols, float value);
Matrix64 PickRows(const Matrix64& matrix, std::span<const int> rows);

int RandomInt(Random& random, int lowest, int highest);

// Uniform over +-limit.
HostMatrix RandomMatrix(Random& random, int rows, int cols, float limit = 1);

// The same, but with values that bfloat16 holds exactly.
HostMatrix RandomNarrowMatrix(Random& random, int rows, int cols, float limit = 1);

struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// For a result that is computed to within `error`, relative or absolute, and then stored as T.
template <class T>
Tolerance StoredAs(double error) {
  return {error, error + (std::is_same_v<T, Bf16> ? 0x1p-8 : 0)};
}

// Element by element. NaN is near nothing.
testing::AssertionResult IsNear(const HostMatrix& actual, const Formula& expected, Tolerance tolerance);

// As a whole: the L2 norm of the difference is at most `limit` times that of `expected`, which is not zero.
testing::AssertionResult IsNearInNorm(const Matrix64& actual, const Matrix64& expected, double limit);

bool SameBytes(const HostMatrix& a, const HostMatrix& b);

}  // namespace senone
