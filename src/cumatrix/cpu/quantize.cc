#include "cumatrix/cpu/quantize.h"

#include <algorithm>
#include <limits>

#include "cumatrix/cpu/cpu_team.h"

namespace senone {
namespace {

// The inverse of a step. A row that is all one value has none.
float LevelsPerUnit(float step) { return step >= std::numeric_limits<float>::min() ? 1 / step : 0; }

// The nearest integer to a value of modest size, in the low bits.
std::uint32_t Nearest(float value) { return BitsOf(value + 0x1.8p23F); }

}  // namespace

ColumnScales QuantizeWeights(InstructionSet set, Operand<float> weights, int largest,
                             MatrixView<std::int8_t> levels) {
  ColumnScales columns{std::vector<float>(levels.rows), std::vector<float>(levels.rows)};
  ParallelFor(set, levels.rows, std::int64_t{levels.rows} * levels.cols, [&](int begin, int end) {
    const int n = levels.cols;
    for (int r = begin; r < end; ++r) {
      const auto w = [weights, r](int c) {
        return weights.transposed ? weights.view(r, c) : weights.view(c, r);
      };
      columns.scales[r] = CpuTeam().Reduce(Reducer::kMax, n, [&](int c) { return std::abs(w(c)); }) /
                          static_cast<float>(largest);
      const float per_unit = LevelsPerUnit(columns.scales[r]);
      std::int8_t* const row = &levels(r, 0);
      CpuTeam().ForEach(n, [=](int c) { row[c] = static_cast<std::int8_t>(Nearest(w(c) * per_unit)); });
      columns.sums[r] = columns.scales[r] *
                        CpuTeam().Reduce(Reducer::kSum, n, [=](int c) { return static_cast<float>(row[c]); });
    }
  });
  return columns;
}

void QuantizeRows(InstructionSet set, MatrixView<const float> x, MatrixView<std::uint8_t> levels,
                  std::span<RowScale> scales) {
  ParallelFor(set, x.rows, std::int64_t{x.rows} * x.cols, [&](int begin, int end) {
    const auto reduced = [n = x.cols](Reducer reducer, const float* row) {
      return CpuTeam().Reduce(reducer, n, [=](int c) { return row[c]; });
    };
    for (int r = begin; r < end; ++r) {
      const float* const row = &x(r, 0);
      const float low = reduced(Reducer::kMin, row), step = (reduced(Reducer::kMax, row) - low) / 255;
      // Min and max pass over NaN, which must not be lost.
      scales[r] = {std::isnan(reduced(Reducer::kSum, row)) ? NAN : step, low};
      const float per_unit = LevelsPerUnit(step);
      std::uint8_t* const out = &levels(r, 0);
      CpuTeam().ForEach(
          x.cols, [=](int c) { out[c] = static_cast<std::uint8_t>(Nearest((row[c] - low) * per_unit)); });
    }
  });
}

void Dequantize(InstructionSet set, MatrixView<const std::int32_t> sums, std::span<const RowScale> rows,
                const ColumnScales& columns, MatrixView<float> out) {
  ParallelFor(set, out.rows, std::int64_t{out.rows} * out.cols, [&](int begin, int end) {
    const float *const scales = columns.scales.data(), *const weight_sums = columns.sums.data();
    for (int r = begin; r < end; ++r) {
      CpuTeam().ForEach(out.cols, [=, row = rows[r], from = &sums(r, 0), to = &out(r, 0)](int c) {
        to[c] = row.step * scales[c] * static_cast<float>(from[c]) + row.low * weight_sums[c];
      });
    }
  });
}

}  // namespace senone
