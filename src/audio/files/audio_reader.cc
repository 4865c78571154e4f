#include "audio/files/audio_reader.h"

#include <sndfile.h>

#include <algorithm>
#include <cmath>

#include "audio/filterbank.h"
#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

// An ID3 tag has 10 bytes of header, which end with its length in four bytes of 7 bits.
bool SkipId3Tags(AudioBytes& bytes) {
  bool found = false;
  for (; bytes.Peek(3) == "ID3"; found = true) {
    std::int64_t length = 0;
    for (int i = 6; i < 10; ++i)
      length = length << 7 | static_cast<int>(LittleEndianAt(bytes.Peek(10), i, 1) & 0x7f);
    bytes.Skip(10 + length);
  }
  return found;
}

// Eleven set bits, and a layer other than 0, which would be AAC.
bool IsMpegFrame(std::string_view start) {
  const std::uint64_t bits = BigEndianAt(start, 0, 2);
  return bits >= 0xffe0 && (bits & 6) != 0;
}

std::unique_ptr<AudioDecoder> OpenDecoder(AudioBytes& bytes, std::optional<int> bare_rate) {
  if (bytes.Peek(1).empty()) Fail("it is empty");
  const bool is_tagged = SkipId3Tags(bytes);
  const std::string start(bytes.Peek(12));
  if (start.starts_with("RIFF") || start.starts_with("RF64")) return OpenWav(bytes);
  if (HasAudioSignature(start) || start.contains("ftyp")) return OpenSoundFile(bytes);
  if (bare_rate && !is_tagged)  // Quiet samples would pass for an MPEG frame's header.
    return OpenPlainSamples([&](std::span<char> to) { return bytes.ReadSome(to); }, {*bare_rate, 1},
                            SF_FORMAT_PCM_16);
  // An MP3 file that was cut out of a broadcast starts within a frame.
  if (is_tagged || IsMpegFrame(start) || LowerCase(bytes.Name()).ends_with(".mp3")) return OpenMpeg(bytes);
  return OpenSoundFile(bytes);
}

// Beyond this, a frame's energy would overflow. It has no early exit, so that it vectorises.
bool AreSamples(std::span<const float> values) {
  constexpr float kLoudest = 1e12F;
  int faults = 0;
  for (const float value : values) faults |= std::abs(value) <= kLoudest ? 0 : 1;
  return faults == 0;
}

}  // namespace

AudioReader::AudioReader(const std::string& location, std::optional<int> bare_rate) : bytes_(location) {
  constexpr int kFileBlock = 1 << 13, kPipeBlocksPerSecond = 50;
  WithContext(Name(), [&] {
    decoder_ = OpenDecoder(bytes_, bare_rate);
    CheckSampleRate(SampleRate());
    const std::size_t frames = bytes_.IsPipe() ? SampleRate() / kPipeBlocksPerSecond : kFileBlock;
    block_.resize(frames * NumChannels());
  });
}

bool AudioReader::NextBlock() {
  if (has_ended_) return false;
  WithContext(Name(), [&] {
    block_size_ = decoder_->Decode(block_);
    const std::span<float> samples = std::span(block_).first(block_size_);
    for (float& sample : samples) sample *= 32768;
    if (!AreSamples(samples)) Fail("the audio holds NaN, infinity or huge values");
  });
  if (block_size_ == 0) Stop();
  return !has_ended_;
}

std::span<const float> AudioReader::Samples(int channel) {
  const std::size_t channels = NumChannels();
  if (channel >= NumChannels())
    Fail("{}: there is no channel {}; it has {}, counted from 0", Name(), channel, channels);
  if (channels == 1) return std::span(block_).first(block_size_);
  const std::size_t first = std::max(channel, 0), count = channel < 0 ? channels : 1;
  channel_.assign(block_size_ / channels, 0);
  for (std::size_t c = first; c < first + count; ++c) {
    for (std::size_t i = 0; i < channel_.size(); ++i)
      channel_[i] += block_[i * channels + c] / static_cast<float>(count);
  }
  return channel_;
}

void AudioReader::Stop() {
  has_ended_ = true;
  WithContext(Name(), [&] { bytes_.Finish(); });
}

}  // namespace senone
