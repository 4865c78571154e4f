#include "io/compressed_matrix.h"

#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include "io/size_limits.h"

namespace senone {
namespace {

struct Header {
  float min, range;
  std::int32_t rows, cols;

  std::size_t Size() const { return static_cast<std::size_t>(rows) * cols; }

  template <class Code>
  float Decode(Code code) const {
    return min + range * (1.0F / std::numeric_limits<Code>::max()) * code;
  }
};

// CM2 and CM3: row after row, every code on the header's one scale.
template <class Code>
void ReadUniform(Input& input, const Header& header, std::vector<float>& values) {
  std::vector<Code> codes;
  input.ReadArray(header.Size(), codes);
  values.resize(codes.size());
  for (std::size_t i = 0; i < codes.size(); ++i) values[i] = header.Decode(codes[i]);
}

// CM: column after column. Codes 0, 64, 192 and 255 stand for the column's percentiles 0, 25, 75 and 100.
void ReadByPercentiles(Input& input, const Header& header, std::vector<float>& values) {
  std::vector<std::array<std::uint16_t, 4>> percentiles;
  std::vector<std::uint8_t> codes;
  input.ReadArray(header.cols, percentiles);
  input.ReadArray(header.Size(), codes);
  values.resize(codes.size());
  std::vector<float> column(std::min<std::size_t>(header.rows, codes.size()));
  for (std::size_t c = 0; c < percentiles.size(); ++c) {
    const float p0 = header.Decode(percentiles[c][0]), p25 = header.Decode(percentiles[c][1]);
    const float p75 = header.Decode(percentiles[c][2]), p100 = header.Decode(percentiles[c][3]);
    for (std::size_t r = 0; r < column.size(); ++r) {  // Apart from the strided store, so that it vectorises.
      const float code = codes[c * column.size() + r];
      column[r] = code <= 64    ? p0 + (p25 - p0) * code * (1 / 64.0F)
                  : code <= 192 ? p25 + (p75 - p25) * (code - 64) * (1 / 128.0F)
                                : p75 + (p100 - p75) * (code - 192) * (1 / 63.0F);
    }
    for (std::size_t r = 0; r < column.size(); ++r) values[r * header.cols + c] = column[r];
  }
}

}  // namespace

void ReadCompressedMatrix(Input& input, std::string_view tag, HostMatrix& matrix) {
  Header header{};
  std::memcpy(&header, input.Take(sizeof header).data(), sizeof header);
  CheckMatrixSize(header.rows, header.cols);
  matrix.rows = header.rows;
  matrix.cols = header.cols;
  if (tag == "CM") {
    // Kaldi writes four bytes too many for an empty matrix.
    if (header.rows == 0 && header.cols == 0) input.SkipIf(std::string_view("\0\0\0\0", 4));
    ReadByPercentiles(input, header, matrix.values);
  } else if (tag == "CM2") {
    ReadUniform<std::uint16_t>(input, header, matrix.values);
  } else {
    ReadUniform<std::uint8_t>(input, header, matrix.values);
  }
}

}  // namespace senone
