// Audio files, built by hand.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "base/scratch.h"

namespace senone {

// 16-bit PCM, with the channels interleaved. `stated` replaces the true length in bytes.
inline std::string WavBytes(const std::vector<std::int16_t>& samples, int rate, std::int16_t channels = 1,
                            std::optional<std::uint32_t> stated = {}) {
  const std::uint32_t size = stated.value_or(2 * samples.size());
  std::string bytes = "RIFF" + RawBytes(size + 36) + "WAVEfmt " +
                      RawBytes(16, std::int16_t{1}, channels, rate, 2 * rate * channels,
                               static_cast<std::int16_t>(2 * channels), std::int16_t{16}) +
                      "data" + RawBytes(size);
  for (const std::int16_t sample : samples) bytes += RawBytes(sample);
  return bytes;
}

// One silent frame of MPEG-2's layer 3: 576 samples of one channel at 16 kHz, at 16 or 64 kbit/s.
inline std::string Mp3Frame(int kilobits, const std::string& body = "") {
  std::string frame =
      std::string("\xff\xf3") + (kilobits == 64 ? '\x88' : '\x28') + "\xc0" + std::string(9, '\0') + body;
  frame.resize(72 * kilobits / 16);
  return frame;
}

inline std::vector<float> Tone(double hertz, int rate, int length) {
  std::vector<float> samples(length);
  for (int i = 0; i < length; ++i)
    samples[i] = static_cast<float>(8000 * std::sin(2 * std::numbers::pi * hertz * i / rate));
  return samples;
}

}  // namespace senone
