// Products in 8 bits. Each output's weights get a scale, and each input row a scale and an offset when it
// comes, so nothing is calibrated: with w = s q and x = step u + low, sum(x w) = step s sum(u q) + low
// sum(w).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cumatrix/cpu/vectorize.h"
#include "cumatrix/operations.h"

namespace senone {

struct RowScale {
  float step, low;
};

struct ColumnScales {
  std::vector<float> scales,
      sums;  // s and sum(w). With w as it is rounded, an error in w is not multiplied by the offset.
};

// `levels` is outputs x inputs, and gets values up to +-largest.
ColumnScales QuantizeWeights(InstructionSet set, Operand<float> weights, int largest,
                             MatrixView<std::int8_t> levels);

void QuantizeRows(InstructionSet set, MatrixView<const float> x, MatrixView<std::uint8_t> levels,
                  std::span<RowScale> scales);

void Dequantize(InstructionSet set, MatrixView<const std::int32_t> sums, std::span<const RowScale> rows,
                const ColumnScales& columns, MatrixView<float> out);

}  // namespace senone
