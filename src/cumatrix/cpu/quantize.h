// Products in 8 bits. Each output's weights get a scale, and each input row a scale and an offset when it
// comes, so nothing is calibrated: with w = s q and x = step u + low, sum(x w) = step s sum(u q) + low
// sum(w).
#pragma once

#include <cstdint>
#include <vector>

#include "cumatrix/cpu/vectorize.h"
#include "cumatrix/operations.h"

namespace senone {

struct RowScale {
  float step, low;
};

struct ColumnScales {
  // s and sum(w). With w as it is rounded, an error in w is not multiplied by the offset.
  std::vector<float> scales, sums;
};

// `levels` is outputs x inputs, and gets values up to +-largest. Its scales are those from `first_col` on.
void QuantizeWeights(InstructionSet set, Operand<float> weights, int largest, MatrixView<std::int8_t> levels,
                     ColumnScales& columns, int first_col);

// A row that is not finite gets a scale that is not.
void QuantizeRows(InstructionSet set, MatrixView<const float> x, MatrixView<std::uint8_t> levels,
                  RowScale* scales);

// `sums` is a tile from `first_col` on, whose rows have the scales `rows`.
void Dequantize(InstructionSet set, MatrixView<const std::int32_t> sums, const RowScale* rows,
                const ColumnScales& columns, int first_col, const Store<float>& store);

}  // namespace senone
