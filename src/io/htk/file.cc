#include "io/htk/file.h"

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>

#include "base/log.h"
#include "base/text.h"
#include "io/gzipped_matrix.h"
#include "io/input_files.h"
#include "io/size_limits.h"
#include "io/utterance_id.h"

namespace senone {
namespace {

// From that order to the machine's, or back.
template <class Number>
void Reorder(std::span<Number> values, std::endian order) {
  if (order == std::endian::native) return;
  for (Number& value : values) boost::endian::endian_reverse_inplace(value);
}

struct HtkHeader {
  static constexpr int kScaleRows = 4;  // Two rows of floats count as four of shorts.

  std::int32_t rows, period;
  std::uint16_t row_bytes, kind;

  HtkHeader Reordered(std::endian order) const {
    using boost::endian::endian_reverse;
    if (order == std::endian::native) return *this;
    return {endian_reverse(rows), endian_reverse(period), endian_reverse(row_bytes), endian_reverse(kind)};
  }

  bool IsCompressed() const { return HtkKind{kind}.Has(HtkKind::kCompressed); }
  // A waveform has one sample a row. Wider rows of that kind are floats, from a writer that left the kind 0.
  bool HasShorts() const {
    const int base = HtkKind{kind}.Base();
    return IsCompressed() || base == HtkKind::kIntegerReflections || base == HtkKind::kDiscrete ||
           (base == HtkKind::kWaveform && row_bytes == sizeof(std::int16_t));
  }
  int ValueBytes() const { return HasShorts() ? sizeof(std::int16_t) : sizeof(float); }
  int Cols() const { return row_bytes / ValueBytes(); }
  int Frames() const { return rows - (IsCompressed() ? kScaleRows : 0); }
  std::int64_t OffsetOfRow(int row) const {
    return std::int64_t{sizeof(HtkHeader)} + std::int64_t{row} * row_bytes;
  }

  bool IsPlausible() const {
    return rows >= 0 && Frames() >= 0 && period >= 0 && (row_bytes > 0 || rows == 0) &&
           row_bytes % ValueBytes() == 0 && HtkKind{kind}.Base() <= HtkKind::kAnonymous;
  }
  bool Fills(std::int64_t file_bytes) const {
    constexpr int kChecksumBytes = 2;
    const std::int64_t rest = file_bytes - OffsetOfRow(rows);
    return IsPlausible() && (rest == 0 || (rest == kChecksumBytes && HtkKind{kind}.Has(HtkKind::kChecksum)));
  }
};

class BinaryHtkFile {
 public:
  BinaryHtkFile(const std::string& path, std::endian likely_order) : order_(likely_order) {
    std::error_code error;
    const auto bytes = static_cast<std::int64_t>(std::filesystem::file_size(path, error));
    if (error) Fail("cannot read it: {}", error.message());
    file_.open(path, std::ios::binary);
    if (!file_) FailWithErrno("cannot read it");
    HtkHeader stored{};
    if (!file_.read(reinterpret_cast<char*>(&stored), sizeof stored))
      Fail("it has {} bytes, too few for an HTK header", bytes);

    const std::endian other = order_ == std::endian::big ? std::endian::little : std::endian::big;
    if (!stored.Reordered(order_).Fills(bytes) && stored.Reordered(other).Fills(bytes)) order_ = other;
    header_ = stored.Reordered(order_);
    if (!header_.IsPlausible() || header_.OffsetOfRow(header_.rows) > bytes) {
      Fail(
          "its header states {} frames of {} bytes, of kind {}, and the file has {} bytes; is it truncated, "
          "or not a file of HTK features?",
          header_.rows, header_.row_bytes, HtkKind{header_.kind}.Name(), bytes);
    }
    if (!header_.Fills(bytes))
      Warn("{}: {} bytes follow the frames that its header states", path,
           bytes - header_.OffsetOfRow(header_.rows));
  }

  const HtkHeader& Header() const { return header_; }

  HostMatrix Frames(int first, int count) {
    const int cols = header_.Cols();
    const std::size_t size = static_cast<std::size_t>(count) * cols;
    if (!header_.HasShorts()) return {count, cols, Read<float>(first, size)};
    if (!header_.IsCompressed()) {
      const auto shorts = Read<std::int16_t>(first, size);
      HostMatrix frames{count, cols, {shorts.begin(), shorts.end()}};
      if (HtkKind{header_.kind}.Base() == HtkKind::kIntegerReflections) {
        for (float& value : frames.values) value /= std::numeric_limits<std::int16_t>::max();
      }
      return frames;
    }
    // value = (short + B) / A, where A and B are the rows of floats.
    const HostMatrix scales{2, cols, Read<float>(0, std::size_t{2} * cols)};
    const auto shorts = Read<std::int16_t>(HtkHeader::kScaleRows + first, size);
    HostMatrix frames{count, cols, {shorts.begin(), shorts.end()}};
    for (int t = 0; t < count; ++t) {
      for (int c = 0; c < cols; ++c) frames(t, c) = (frames(t, c) + scales(1, c)) / scales(0, c);
    }
    return frames;
  }

 private:
  template <class Number>
  std::vector<Number> Read(int first_row, std::size_t count) {
    std::vector<Number> values(count);
    file_.seekg(header_.OffsetOfRow(first_row));
    if (!file_.read(reinterpret_cast<char*>(values.data()), count * sizeof(Number)))
      FailWithErrno("cannot read it");
    Reorder<Number>(values, order_);
    return values;
  }

  std::ifstream file_;
  std::endian order_;
  HtkHeader header_{};
};

// read(first, count) gives frames of a file that has `total`, of `cols` values each.
template <class Read>
HostMatrix RangeWithMargins(int total, int cols, std::optional<FrameRange> range, Margins margins,
                            Read read) {
  const auto [first, last] = range.value_or(FrameRange{0, total - 1});
  if (last >= total)
    Fail("the range [{},{}] ends past its {} frames, which count from 0", first, last, total);
  if (total == 0) return read(0, 0);
  const std::int64_t frames = std::int64_t{last} - first + 1 + margins.Total();
  CheckLength(frames, "frames");
  CheckMatrixSize(static_cast<int>(frames), cols);
  const int real_before = std::min(margins.before, first),
            real_after = std::min(margins.after, total - 1 - last);
  HostMatrix real = read(first - real_before, last - first + 1 + real_before + real_after);
  if (real_before + real_after == margins.Total()) return real;
  HostMatrix extended = HostMatrix::Zeros(static_cast<int>(frames), cols);
  for (int t = 0; t < extended.rows; ++t) {
    const int source = std::clamp(t - (margins.before - real_before), 0, real.rows - 1);
    std::ranges::copy(real.Row(source), extended.Row(t).begin());
  }
  return extended;
}

}  // namespace

HtkFeatures ReadHtkFile(const HtkEntry& entry, Margins margins, std::endian likely_order) {
  InputFiles::Add(entry.path);
  return WithContext(entry.path, [&]() -> HtkFeatures {
    if (entry.path.ends_with(".gz")) {
      const HostMatrix all = ReadGzippedMatrix(entry.path);
      const auto read = [&](int first, int count) { return all.Block(first, count, 0, all.cols); };
      return {RangeWithMargins(all.rows, all.cols, entry.range, margins, read), {}, kTenMilliseconds};
    }
    BinaryHtkFile file(entry.path, likely_order);
    const HtkHeader& header = file.Header();
    const auto read = [&](int first, int count) { return file.Frames(first, count); };
    return {RangeWithMargins(header.Frames(), header.Cols(), entry.range, margins, read),
            HtkKind{header.kind}.Without(HtkKind::kStorage), header.period};
  });
}

void WriteHtkFile(MatrixView<const float> frames, int period, std::endian order, Output& output) {
  constexpr int kMostValues = std::numeric_limits<std::int16_t>::max() / sizeof(float);
  if (frames.cols > kMostValues)
    Fail("an HTK file holds at most {} values a frame, and there are {}", kMostValues, frames.cols);
  const HtkHeader header =
      HtkHeader{frames.rows, period, static_cast<std::uint16_t>(frames.cols * sizeof(float)), HtkKind::kUser}
          .Reordered(order);
  output.Write({reinterpret_cast<const char*>(&header), sizeof header});
  std::vector<float> row(frames.cols);
  for (int t = 0; t < frames.rows; ++t) {
    std::copy_n(&frames(t, 0), frames.cols, row.begin());
    Reorder<float>(row, order);
    output.Write({reinterpret_cast<const char*>(row.data()), std::span(row).size_bytes()});
  }
}

}  // namespace senone
