#include "support/matrices.h"

#include <algorithm>
#include <cmath>

namespace senone {

HostMatrix Tabulate(int rows, int cols, const Formula& formula) {
  HostMatrix matrix = HostMatrix::Zeros(rows, cols);
  for (int r = 0; r < rows; ++r) {
    for (int c = 0; c < cols; ++c) matrix(r, c) = static_cast<float>(formula(r, c));
  }
  return matrix;
}

Matrix64 Tabulate64(int rows, int cols, const Formula& formula) {
  Matrix64 matrix(rows, cols);
  for (int r = 0; r < rows; ++r) {
    for (int c = 0; c < cols; ++c) matrix(r, c) = formula(r, c);
  }
  return matrix;
}

HostMatrix Filled(int rows, int cols, float value) {
  return {rows, cols, std::vector<float>(static_cast<std::size_t>(rows) * cols, value)};
}

Matrix64 PickRows(const Matrix64& matrix, std::span<const int> rows) {
  return Tabulate64(static_cast<int>(rows.size()), matrix.cols,
                    [&](int r, int c) { return matrix(rows[r], c); });
}

int RandomInt(Random& random, int lowest, int highest) {
  return lowest + static_cast<int>(random() % (highest - lowest + 1));
}

HostMatrix RandomMatrix(Random& random, int rows, int cols, float limit) {
  HostMatrix matrix = HostMatrix::Zeros(rows, cols);
  // One draw and a hash for each element: tests need tens of millions of these.
  const auto key = static_cast<std::uint32_t>(random());
  std::uint32_t counter = 0;
  for (float& value : matrix.values)
    value = limit * 0x1p-31F * static_cast<float>(static_cast<std::int32_t>(Hash(key, counter++)));
  return matrix;
}

HostMatrix RandomNarrowMatrix(Random& random, int rows, int cols, float limit) {
  HostMatrix matrix = RandomMatrix(random, rows, cols, limit);
  for (float& value : matrix.values) value = Bf16(value);
  return matrix;
}

testing::AssertionResult IsNear(const HostMatrix& actual, const Formula& expected, Tolerance tolerance) {
  if (actual.values.empty()) return testing::AssertionFailure() << "the matrix is empty";
  testing::Message first;
  int wrong = 0;
  for (int r = 0; r < actual.rows; ++r) {
    for (int c = 0; c < actual.cols; ++c) {
      const double got = actual(r, c), wanted = expected(r, c);
      if (std::abs(got - wanted) <= tolerance.absolute + tolerance.relative * std::abs(wanted)) continue;
      if (++wrong <= 4) first << "\n  (" << r << ", " << c << ") is " << got << ", not " << wanted;
    }
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " of " << actual.rows << " x " << actual.cols << " are wrong"
                                     << first;
}

testing::AssertionResult IsNearInNorm(const Matrix64& actual, const Matrix64& expected, double limit) {
  if (actual.rows != expected.rows || actual.cols != expected.cols) {
    return testing::AssertionFailure() << "it is " << actual.rows << " x " << actual.cols << ", not "
                                       << expected.rows << " x " << expected.cols;
  }
  double difference = 0, norm = 0;
  for (std::size_t i = 0; i < actual.values.size(); ++i) {
    difference += (actual.values[i] - expected.values[i]) * (actual.values[i] - expected.values[i]);
    norm += expected.values[i] * expected.values[i];
  }
  const double error = std::sqrt(difference / norm);
  return testing::AssertionResult(error <= limit) << "the relative L2 error is " << error;
}

bool SameBytes(const HostMatrix& a, const HostMatrix& b) {
  return a.rows == b.rows &&
         std::ranges::equal(std::as_bytes(std::span(a.values)), std::as_bytes(std::span(b.values)));
}

}  // namespace senone
