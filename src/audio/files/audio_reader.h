#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "audio/files/audio_bytes.h"
#include "audio/files/decoder.h"

namespace senone {

// Decodes one recording block by block, to its real end. Memory is constant for any file, and for WAV, MP3
// and bare samples from a pipe, which are decoded as they arrive. Errors name the location.
class AudioReader {
 public:
  static constexpr int kAllChannels = -1;

  // `location` is a file, `archive:offset`, `command |` or `-`. With a `bare_rate`, bytes that start with no
  // known header are one channel of 16-bit little-endian samples at that rate.
  explicit AudioReader(const std::string& location, std::optional<int> bare_rate = {});
  AudioReader(const AudioReader&) = delete;
  AudioReader& operator=(const AudioReader&) = delete;

  const std::string& Name() const { return bytes_.Name(); }
  int SampleRate() const { return decoder_->GetFormat().sample_rate; }
  int NumChannels() const { return decoder_->GetFormat().channels; }

  // Moves to the next block, which from a pipe is at most 20 ms. False at the end. A recording that is
  // damaged or cut short is an Error, at the latest there, and so is a command that fails.
  bool NextBlock();

  // One channel of the block, or the mean of all, on the 16-bit scale. Valid until the next call.
  std::span<const float> Samples(int channel = kAllChannels);

  // In place of reading on. It waits for a command, and fails if that does.
  void Stop();

 private:
  AudioBytes bytes_;
  std::unique_ptr<AudioDecoder> decoder_;
  std::vector<float> block_, channel_;
  std::size_t block_size_ = 0;
  bool has_ended_ = false;
};

}  // namespace senone
