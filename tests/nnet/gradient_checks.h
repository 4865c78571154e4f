// What the tests of layers' gradients share.
#pragma once

#include "support/batches.h"
#include "support/reference.h"

namespace senone {

// The loss is the sum of the outputs times random factors, which are then its derivative.
inline HostMatrix RandomDerivative(Random& random, const BatchRows& batch, int cols) {
  const HostMatrix values = RandomNarrowMatrix(random, batch.shape.Rows(), cols);
  return Tabulate(values.rows, cols,
                  [&](int r, int c) { return batch.rows[r].position.IsFrame() ? values(r, c) : 0; });
}

inline double SumOfProducts(const Matrix64& a, const Matrix64& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.values.size(); ++i) sum += a.values[i] * b.values[i];
  return sum;
}

inline void ExpectNear(const reference::Tensors& actual, const reference::Tensors& expected, double limit) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [key, gradient] : expected)
    EXPECT_TRUE(IsNearInNorm(actual.at(key), gradient, limit)) << key.second << " of layer " << key.first;
}

inline HostMatrix Identity(int size) {
  return Tabulate(size, size, [](int r, int c) { return r == c ? 1 : 0; });
}

}  // namespace senone
