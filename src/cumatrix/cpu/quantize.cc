#include "cumatrix/cpu/quantize.h"

#include <bit>
#include <limits>
#include <numeric>

#include "cumatrix/cpu/cpu_team.h"

namespace senone {
namespace {

// The inverse of a step. A row that is all one value has none.
float LevelsPerUnit(float step) { return step >= std::numeric_limits<float>::min() ? 1 / step : 0; }

// The nearest integer to a value of modest size, in the low bits.
std::uint32_t Nearest(float value) { return BitsOf(value + 0x1.8p23F); }

// Between a float's bits and an integer that sorts as the floats do, with NaN beyond the infinities. Unlike
// those of floats, the integers' minimum and maximum vectorise as they are written, and do not lose a NaN.
std::int32_t FlipIfNegative(std::int32_t bits) { return bits ^ ((bits >> 31) & 0x7fffffff); }

RowScale ScaleOfRow(const float* row, int n) {
  std::int32_t least = std::numeric_limits<std::int32_t>::max(),
               most = std::numeric_limits<std::int32_t>::min();
  for (int c = 0; c < n; ++c) {
    const std::int32_t key = FlipIfNegative(std::bit_cast<std::int32_t>(row[c]));
    least = key < least ? key : least;
    most = key > most ? key : most;
  }
  const auto low = std::bit_cast<float>(FlipIfNegative(least));
  return {(std::bit_cast<float>(FlipIfNegative(most)) - low) / 255, low};
}

}  // namespace

void QuantizeWeights(InstructionSet set, Operand<float> weights, int largest, MatrixView<std::int8_t> levels,
                     ColumnScales& columns, int first_col) {
  const auto quantize = [&](int begin, int end) {
    const int n = levels.cols;
    for (int r = begin; r < end; ++r) {
      const auto w = [weights, r](int c) {
        return weights.transposed ? weights.view(r, c) : weights.view(c, r);
      };
      const float scale = CpuTeam().Reduce(Reducer::kMax, n, [&](int c) { return std::abs(w(c)); }) /
                          static_cast<float>(largest);
      const float per_unit = LevelsPerUnit(scale);
      std::int8_t* const row = &levels(r, 0);
      CpuTeam().ForEach(n, [=](int c) { row[c] = static_cast<std::int8_t>(Nearest(w(c) * per_unit)); });
      columns.scales[first_col + r] = scale;
      columns.sums[first_col + r] = scale * static_cast<float>(std::accumulate(row, row + n, 0));
    }
  };
  RunVectorized(set, quantize, 0, levels.rows);
}

void QuantizeRows(InstructionSet set, MatrixView<const float> x, MatrixView<std::uint8_t> levels,
                  RowScale* scales) {
  const auto quantize = [=](int begin, int end) {
    for (int r = begin; r < end; ++r) {
      const float* const row = &x(r, 0);
      const RowScale scale = scales[r] = ScaleOfRow(row, x.cols);
      CpuTeam().ForEach(x.cols, [=, out = &levels(r, 0), per_unit = LevelsPerUnit(scale.step)](int c) {
        out[c] = static_cast<std::uint8_t>(Nearest((row[c] - scale.low) * per_unit));
      });
    }
  };
  RunVectorized(set, quantize, 0, x.rows);
}

void Dequantize(InstructionSet set, MatrixView<const std::int32_t> sums, const RowScale* rows,
                const ColumnScales& columns, int first_col, const Store<float>& store) {
  const auto dequantize = [&](int begin, int end) {
    const float *const scales = &columns.scales[first_col], *const weight_sums = &columns.sums[first_col];
    const Store<float> local = store;  // As in loops.cc.
    for (int r = begin; r < end; ++r) {
      CpuTeam().ForEach(sums.cols, [&, row = rows[r], from = &sums(r, 0)](int c) {
        Deliver(local, r, c, row.step * scales[c] * static_cast<float>(from[c]) + row.low * weight_sums[c]);
      });
    }
  };
  RunVectorized(set, dequantize, 0, sums.rows);
}

}  // namespace senone
