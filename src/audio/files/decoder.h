// The decoders behind AudioReader. Each reads from AudioBytes that must outlive it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "audio/files/audio_bytes.h"

namespace senone {

class AudioDecoder {
 public:
  struct Format {
    int sample_rate = 0, channels = 0;

    bool operator==(const Format&) const = default;
  };

  virtual ~AudioDecoder() = default;

  const Format& GetFormat() const { return format_; }

  // Gives interleaved samples between -1 and 1, and returns their number, which is 0 only at the end. The
  // size of `to` is a multiple of the number of channels.
  virtual std::size_t Decode(std::span<float> to) = 0;

 protected:
  Format format_;
};

// A header with about 2^31 or 2^32 bytes was written before the length was known.
constexpr bool IsPlaceholderLength(std::uint64_t bytes) {
  return bytes >= 0x7f000000 && bytes <= 0x1'0000'ffff;
}

// RIFF or RF64. Plain samples are decoded as they arrive, and to their real end.
std::unique_ptr<AudioDecoder> OpenWav(AudioBytes& bytes);

// MPEG's layers 1 to 3, also as they arrive.
std::unique_ptr<AudioDecoder> OpenMpeg(AudioBytes& bytes);

// Whatever libsndfile reads. The four bytes at `unknown_length_at` are shown to it as 0xffffffff.
std::unique_ptr<AudioDecoder> OpenSoundFile(AudioBytes& bytes,
                                            std::optional<std::int64_t> unknown_length_at = {});

// Little-endian samples with no header, in an encoding such as SF_FORMAT_PCM_16. `read` is as ReadSome is.
std::unique_ptr<AudioDecoder> OpenPlainSamples(std::function<std::size_t(std::span<char>)> read,
                                               AudioDecoder::Format format, int encoding);

}  // namespace senone
