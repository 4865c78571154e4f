#include "audio/files/containers.h"

#include <algorithm>
#include <limits>
#include <string>
#include <string_view>

#include "audio/files/decoder.h"
#include "base/log.h"
#include "base/text.h"
#include "io/text_table.h"

namespace senone {
namespace {

std::string BytesAt(AudioBytes& bytes, std::int64_t offset, std::size_t count) {
  std::string text(count, '\0');
  text.resize(bytes.ReadAt(offset, text));
  return text;
}

std::uint64_t StatedSphereBytes(std::string_view header) {
  if (header.contains("shorten"))
    Fail("it is a SPHERE file compressed with shorten; read it as 'sph2pipe -f wav FILE |'");
  const auto number_after = [&](std::string_view name) -> std::uint64_t {
    std::string_view rest = header.substr(std::min(header.find(name), header.size()));
    TakeWord(rest);
    if (name.ends_with('-')) TakeWord(rest);  // The field's type.
    return std::max(TryParse<int>(TakeWord(rest)).value_or(0), 0);
  };
  const std::uint64_t samples = number_after("sample_count -") * number_after("channel_count -");
  return samples == 0 ? 0 : number_after("NIST_1A") + samples * number_after("sample_n_bytes -");
}

// Chunks have an id and a length of 8 bytes, which is -1 for samples that go on to the file's end.
std::uint64_t StatedCafBytes(AudioBytes& bytes, std::uint64_t size) {
  constexpr std::size_t kChunkHeader = 12;
  std::uint64_t offset = 8;
  while (offset + kChunkHeader <= size) {
    const std::string chunk = BytesAt(bytes, static_cast<std::int64_t>(offset), kChunkHeader);
    const std::uint64_t length = BigEndianAt(chunk, 4, 8);
    if (length >> 62 != 0) return 0;
    offset += kChunkHeader + length;
    if (chunk.starts_with("data")) return offset;
  }
  return 0;
}

// The size of the whole file; 0 if its header does not say.
std::uint64_t StatedFileBytes(AudioBytes& bytes, std::string_view start, std::int64_t size) {
  if (start.starts_with("RIFF")) return 8 + LittleEndianAt(start, 4, 4);
  if (start.starts_with("RIFX") || start.starts_with("FORM")) return 8 + BigEndianAt(start, 4, 4);
  if (start.starts_with("riff")) return LittleEndianAt(start, 16, 8);  // Wave64.
  if (start.starts_with(".snd")) return BigEndianAt(start, 4, 4) + BigEndianAt(start, 8, 4);
  if (start.starts_with("dns.")) return LittleEndianAt(start, 4, 4) + LittleEndianAt(start, 8, 4);
  if (start.starts_with("caff")) return StatedCafBytes(bytes, size);
  if (start.starts_with("NIST_1A")) return StatedSphereBytes(start);
  return 0;
}

// A page has 27 bytes of header, of which the last counts the bytes that then give its segments' lengths.
std::vector<ByteRange> OggStreams(AudioBytes& bytes, std::int64_t size) {
  constexpr std::size_t kPageHeader = 27, kFlagsAt = 5;
  constexpr std::uint64_t kFirstPage = 2, kLastPage = 4;
  std::vector<ByteRange> streams;
  std::uint64_t flags = 0;
  std::int64_t offset = 0;
  for (std::string page; (page = BytesAt(bytes, offset, kPageHeader + 255)).starts_with("OggS");) {
    const bool follows_first_page = (flags & kFirstPage) != 0;  // Streams that run side by side start so.
    flags = LittleEndianAt(page, kFlagsAt, 1);
    if (streams.empty() || ((flags & kFirstPage) != 0 && !follows_first_page)) streams.push_back({offset, 0});
    const std::size_t segments = LittleEndianAt(page, kPageHeader - 1, 1);
    offset += static_cast<std::int64_t>(kPageHeader + segments);
    for (std::size_t i = 0; i < segments; ++i)
      offset += static_cast<std::int64_t>(LittleEndianAt(page, kPageHeader + i, 1));
    if (offset > size) Fail("it ends within an Ogg page; is it truncated?");
    streams.back().size = offset - streams.back().start;
  }
  if ((flags & kLastPage) != 0) return streams;
  if (offset < size) Fail("there is no Ogg page at byte {}; is it damaged or truncated?", offset);
  // Some recorders never write the mark.
  Warn("{}: its last Ogg page is not marked as the last; is it truncated?", bytes.Name());
  return streams;
}

}  // namespace

std::vector<ByteRange> CheckedParts(AudioBytes& bytes) {
  constexpr std::int64_t kSlack = 16;  // Some writers count their header wrongly.
  const std::int64_t size = bytes.StartRandomAccess();
  const std::string start = BytesAt(bytes, 0, 1024);
  if (start.starts_with("OggS")) return OggStreams(bytes, size);
  const auto stated = static_cast<std::int64_t>(StatedFileBytes(bytes, start, size));
  if (stated <= 0 || stated == std::numeric_limits<std::int64_t>::max() || IsPlaceholderLength(stated))
    return {{0, size}};
  if (stated > size + kSlack) bytes.ReportShortfall(stated, size, "bytes");
  return {{0, bytes.MayHoldOthers() ? std::min(stated, size) : size}};
}

}  // namespace senone
