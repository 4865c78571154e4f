#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace senone {

// A dense row-major matrix in ordinary memory, as files hold it. A vector is a matrix of one row.
struct HostMatrix {
  int rows = 0;
  int cols = 0;
  std::vector<float> values;

  static HostMatrix Zeros(int rows, int cols) {
    return {rows, cols, std::vector<float>(static_cast<std::size_t>(rows) * cols)};
  }

  std::span<float> Row(int r) { return std::span(values).subspan(static_cast<std::size_t>(r) * cols, cols); }
  std::span<const float> Row(int r) const {
    return std::span(values).subspan(static_cast<std::size_t>(r) * cols, cols);
  }
  float& operator()(int r, int c) { return Row(r)[c]; }
  float operator()(int r, int c) const { return Row(r)[c]; }

  HostMatrix Block(int first_row, int num_rows, int first_col, int num_cols) const {
    HostMatrix block{num_rows, num_cols, {}};
    block.values.reserve(static_cast<std::size_t>(num_rows) * num_cols);
    for (int r = 0; r < num_rows; ++r) {
      const auto piece = Row(first_row + r).subspan(first_col, num_cols);
      block.values.insert(block.values.end(), piece.begin(), piece.end());
    }
    return block;
  }

  bool operator==(const HostMatrix&) const = default;
};

// Whether no value is NaN or infinite. It has no early exit, so that it vectorises.
inline bool AllFinite(std::span<const float> values) {
  constexpr std::uint32_t kExponent = 0x7f800000;
  std::uint32_t found = 0;
  for (const float value : values) {
    found |= static_cast<std::uint32_t>((std::bit_cast<std::uint32_t>(value) & kExponent) == kExponent);
  }
  return found == 0;
}

}  // namespace senone
