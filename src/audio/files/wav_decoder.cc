// Recorders and programs that write to a pipe leave a wrong length in a WAV header, and libsndfile believes
// it. So the chunks are walked here, and libsndfile is given the samples alone.
#include <sndfile.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

#include "audio/files/decoder.h"
#include "base/log.h"

namespace senone {
namespace {

constexpr std::size_t kChunkHeaderBytes = 8;
constexpr int kWavPcm = 1, kWavFloat = 3, kWavALaw = 6, kWavMuLaw = 7, kWavMpeg = 0x50, kWavMp3 = 0x55,
              kWavExtensible = 0xfffe;

struct WavHeader {
  int tag = 0, bits = 0, block_bytes = 0;
  AudioDecoder::Format format;
  std::size_t data_offset = 0;
  std::uint64_t data_bytes = 0;

  void ReadFormat(std::string_view chunk) {
    tag = static_cast<int>(LittleEndianAt(chunk, 0, 2));
    format = {static_cast<int>(LittleEndianAt(chunk, 4, 4)), static_cast<int>(LittleEndianAt(chunk, 2, 2))};
    block_bytes = static_cast<int>(LittleEndianAt(chunk, 12, 2));
    bits = static_cast<int>(LittleEndianAt(chunk, 14, 2));
    if (tag == kWavExtensible) tag = static_cast<int>(LittleEndianAt(chunk, 24, 2));
  }

  // Nothing for compressed samples, or oddly packed ones.
  std::optional<int> PlainEncoding() const {
    constexpr std::array kIntegers = {SF_FORMAT_PCM_U8, SF_FORMAT_PCM_16, SF_FORMAT_PCM_24, SF_FORMAT_PCM_32};
    const int width = (bits + 7) / 8;
    if (width == 0 || block_bytes != width * format.channels) return std::nullopt;
    if (tag == kWavPcm && width <= 4) return kIntegers.at(width - 1);
    if (tag == kWavFloat && (width == 4 || width == 8))
      return width == 4 ? SF_FORMAT_FLOAT : SF_FORMAT_DOUBLE;
    if ((tag == kWavALaw || tag == kWavMuLaw) && width == 1)
      return tag == kWavALaw ? SF_FORMAT_ALAW : SF_FORMAT_ULAW;
    return std::nullopt;
  }
};

// Nothing if the chunks do not lead to the samples. libsndfile then mends the header, or says what is wrong.
std::optional<WavHeader> PeekWavHeader(AudioBytes& bytes) {
  constexpr std::size_t kLongestHeader = 1 << 24;
  WavHeader header;
  std::optional<std::uint64_t> long_length;  // RF64's.
  for (std::size_t offset = 12; offset < kLongestHeader;) {
    const std::size_t body = offset + kChunkHeaderBytes;
    if (bytes.Peek(body).size() < body) break;
    const std::string id(bytes.Peek(body).substr(offset, 4));
    const std::uint64_t size = LittleEndianAt(bytes.Peek(body), offset + 4, 4);
    if (id == "data") {
      header.data_offset = body;
      header.data_bytes =
          std::min<std::uint64_t>(long_length.value_or(size), std::numeric_limits<std::int64_t>::max());
      return header;
    }
    const std::string_view start = bytes.Peek(body + std::min<std::size_t>(size, 40)).substr(body);
    if (id == "fmt ") header.ReadFormat(start);
    if (id == "ds64") long_length = LittleEndianAt(start, 8, 8);
    offset = body + size + size % 2;
  }
  return std::nullopt;
}

bool StartsWithChunk(std::string_view bytes) {
  constexpr std::uint64_t kLongestChunk = 1 << 28;
  const auto may_be_in_id = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == ' ' || byte == '_';
  };
  return bytes.starts_with("ID3") || bytes.starts_with("TAG") || bytes.starts_with("APETAGEX") ||
         (bytes.size() >= kChunkHeaderBytes && std::ranges::all_of(bytes.substr(0, 4), may_be_in_id) &&
          LittleEndianAt(bytes, 4, 4) < kLongestChunk);
}

// The bytes of the samples: as many as the header states, and then more if what follows is no chunk.
class WavSamples {
 public:
  WavSamples(AudioBytes& bytes, std::int64_t stated) : bytes_(bytes), stated_(stated) {
    if (const auto left = bytes.Left()) CheckFound(*left);
  }

  std::size_t operator()(std::span<char> to) {
    if (has_ended_) return 0;
    if (done_ == stated_ && !SamplesGoOn()) {
      has_ended_ = true;
      return 0;
    }
    if (done_ < stated_) to = to.first(std::min<std::int64_t>(std::ssize(to), stated_ - done_));
    const std::size_t count = bytes_.ReadSome(to);
    done_ += static_cast<std::int64_t>(count);
    has_ended_ = count == 0;
    if (has_ended_) CheckFound(done_);
    return count;
  }

 private:
  void CheckFound(std::int64_t found) const {
    const bool is_unknown =
        IsPlaceholderLength(stated_) || stated_ == std::numeric_limits<std::int64_t>::max();
    if (found < stated_ && !is_unknown) bytes_.ReportShortfall(stated_, found, "bytes of samples");
  }

  // After a length that may be right, a few stray bytes or a padding of zeros are not taken for samples.
  bool SamplesGoOn() {
    constexpr std::size_t kLeastContinuation = 1 << 12;
    if (bytes_.MayHoldOthers()) return false;
    const std::size_t padding = stated_ % 2;
    const std::string_view next = bytes_.Peek(padding + kChunkHeaderBytes);
    if (next.starts_with("RIFF"))
      Fail("another WAV file follows it; join recordings with a program such as sox");
    if (next.size() <= padding || StartsWithChunk(next) || StartsWithChunk(next.substr(padding)))
      return false;
    if (stated_ == 0 || IsPlaceholderLength(stated_)) return true;
    const std::string_view more = bytes_.Peek(kLeastContinuation << 4);
    if (more.size() < kLeastContinuation || more.find_first_not_of('\0') == std::string_view::npos)
      return false;
    Warn("{}: samples go on after the {} bytes that its header states, and are read too", bytes_.Name(),
         stated_);
    return true;
  }

  AudioBytes& bytes_;
  std::int64_t stated_, done_ = 0;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<AudioDecoder> OpenWav(AudioBytes& bytes) {
  const std::optional<WavHeader> header = PeekWavHeader(bytes);
  if (!header) return OpenSoundFile(bytes);
  const std::optional<int> encoding = header->PlainEncoding();
  const auto data_offset = static_cast<std::int64_t>(header->data_offset);
  if (!encoding && header->tag != kWavMpeg && header->tag != kWavMp3) {
    const bool is_unknown = header->data_bytes == 0 && !bytes.MayHoldOthers();
    return OpenSoundFile(bytes, is_unknown ? std::optional(data_offset - 4) : std::nullopt);
  }
  bytes.Skip(data_offset);
  if (!encoding) return OpenMpeg(bytes);
  return OpenPlainSamples(WavSamples(bytes, static_cast<std::int64_t>(header->data_bytes)), header->format,
                          *encoding);
}

}  // namespace senone
