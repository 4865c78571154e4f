// HTK files, built and taken apart byte by byte, without the code that is under test.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "base/scratch.h"

namespace senone {

constexpr int kHtkUser = 9, kHtkMfcc = 6;

template <class Number>
std::string OrderedBytes(Number value, bool big_endian = true) {
  std::string bytes = RawBytes(value);
  if (big_endian) std::ranges::reverse(bytes);
  return bytes;
}

inline std::string HtkHeaderBytes(int rows, int row_bytes, int kind, int period = 100000,
                                  bool big_endian = true) {
  return OrderedBytes(rows, big_endian) + OrderedBytes(period, big_endian) +
         OrderedBytes(static_cast<std::uint16_t>(row_bytes), big_endian) +
         OrderedBytes(static_cast<std::uint16_t>(kind), big_endian);
}

inline std::string HtkBytes(int cols, const std::vector<float>& values, int kind = kHtkUser,
                            int period = 100000, bool big_endian = true) {
  std::string bytes =
      HtkHeaderBytes(static_cast<int>(values.size()) / cols, 4 * cols, kind, period, big_endian);
  for (const float value : values) bytes += OrderedBytes(value, big_endian);
  return bytes;
}

// Of an uncompressed big-endian file.
inline std::vector<float> HtkValuesIn(const std::string& name) {
  std::string bytes = FileBytes(name);
  std::vector<float> values;
  for (std::size_t at = 12; at + 4 <= bytes.size(); at += 4) {
    std::reverse(&bytes[at], &bytes[at] + 4);
    std::memcpy(&values.emplace_back(), &bytes[at], 4);
  }
  return values;
}

}  // namespace senone
