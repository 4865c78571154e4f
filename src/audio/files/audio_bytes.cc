#include "audio/files/audio_bytes.h"

#include <algorithm>
#include <limits>

#include "base/log.h"

namespace senone {

AudioBytes::AudioBytes(const std::string& location)
    : input_(location),
      is_pipe_(!input_.FileSize()),
      may_hold_others_(input_.Tell() > 0),
      end_(input_.FileSize()) {
  if (input_.SkipIf("AUDIO")) WithContext(Name(), [&] { EnterEspnetEntry(); });
}

// After its mark, a byte gives the width of the little-endian length of the audio file that follows.
void AudioBytes::EnterEspnetEntry() {
  constexpr std::size_t kWidest = 7;
  const std::size_t width = LittleEndianAt(input_.Take(1), 0, 1);
  if (width > kWidest) Fail("the length of the archive's entry is damaged");
  const auto length = static_cast<std::int64_t>(LittleEndianAt(input_.Take(width), 0, width));
  if (length > Left().value_or(length)) ReportShortfall(length, Left().value_or(0), "bytes");
  end_ = input_.Tell() + length;
  may_hold_others_ = false;
}

std::optional<std::int64_t> AudioBytes::Left() const {
  return end_ ? std::optional(std::max<std::int64_t>(*end_ - input_.Tell(), 0)) : std::nullopt;
}

std::size_t AudioBytes::Clamped(std::size_t count) const {
  return std::min<std::size_t>(count, Left().value_or(std::numeric_limits<std::int64_t>::max()));
}

std::string_view AudioBytes::Peek(std::size_t count) { return input_.Peek(Clamped(count)); }

void AudioBytes::Skip(std::int64_t count) {
  constexpr std::int64_t kPiece = 1 << 14;
  for (; count > 0 && !Peek(1).empty(); count -= kPiece) input_.Skip(Peek(std::min(count, kPiece)).size());
}

std::size_t AudioBytes::ReadSome(std::span<char> to) {
  return input_.TakeSome(Clamped(to.size())).copy(to.data(), to.size());
}

std::int64_t AudioBytes::StartRandomAccess() {
  constexpr std::size_t kMostCopied = std::size_t{1} << 32;
  origin_ = input_.Tell();
  if (!is_pipe_) return Left().value_or(0);
  while (!Peek(1).empty()) {
    if (copy_.size() > kMostCopied)
      Fail("it has more than {} bytes; give it as a file, or as WAV", kMostCopied);
    copy_ += input_.TakeSome(Clamped(kMostCopied));
  }
  return std::ssize(copy_);
}

std::size_t AudioBytes::ReadAt(std::int64_t offset, std::span<char> to) {
  if (is_pipe_) return offset < std::ssize(copy_) ? copy_.copy(to.data(), to.size(), offset) : 0;
  input_.Seek(origin_ + offset);
  std::size_t done = 0;
  while (const std::size_t count = ReadSome(to.subspan(done))) done += count;
  return done;
}

void AudioBytes::ReportShortfall(std::int64_t stated, std::int64_t found, std::string_view unit) const {
  const std::string fault =
      fmt::format("its header states {} {}, and it has {}; is it truncated?", stated, unit, found);
  if (!is_pipe_) throw Error(fault);
  Warn("{}: {}", Name(), fault);
}

std::uint64_t LittleEndianAt(std::string_view bytes, std::size_t offset, std::size_t count) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < count && offset + i < bytes.size(); ++i)
    value |= std::uint64_t{static_cast<unsigned char>(bytes[offset + i])} << (8 * i);
  return value;
}

std::uint64_t BigEndianAt(std::string_view bytes, std::size_t offset, std::size_t count) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < count; ++i) value = value << 8 | LittleEndianAt(bytes, offset + i, 1);
  return value;
}

}  // namespace senone
