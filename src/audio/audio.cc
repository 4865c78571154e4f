#include "audio/audio.h"

#include <sndfile.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/host_matrix.h"
#include "base/log.h"
#include "base/text.h"
#include "io/input.h"
#include "io/size_limits.h"
#include "io/text_table.h"

namespace senone {
namespace {

using Channels = std::vector<std::vector<float>>;

// libsndfile cannot read most formats from a pipe, so it gets a copy in memory.
class SeekableCopy {
 public:
  SeekableCopy() {
    if (descriptor_ < 0) FailWithErrno("cannot make a file in memory");
  }
  SeekableCopy(const SeekableCopy&) = delete;
  SeekableCopy& operator=(const SeekableCopy&) = delete;
  ~SeekableCopy() { close(descriptor_); }

  int Descriptor() const { return descriptor_; }  // It is at the start of the copy.

  // Returns the number of bytes.
  std::int64_t Fill(Input& input) const {
    constexpr std::int64_t kMostBytes = std::int64_t{1} << 32;  // As in a WAV file.
    std::int64_t size = 0;
    while (input.PeekByte() != Input::kEnd) {
      if (size >= kMostBytes) Fail("it has more than {} bytes", kMostBytes);
      const std::string_view bytes = input.Peek(1 << 14);
      const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), size);
      if (count < 0) FailWithErrno("cannot hold the audio in memory");
      input.Skip(count);
      size += count;
    }
    return size;
  }

 private:
  int descriptor_ = memfd_create("audio", MFD_CLOEXEC);
};

// The bytes of samples that a header states; 0 if there is none that we know.
std::int64_t StatedBytes(SNDFILE* file, const SF_INFO& info, const std::string& start) {
  const int container = info.format & SF_FORMAT_TYPEMASK;
  if (container == SF_FORMAT_NIST) {
    const auto field = [&](const std::string& name) {
      std::string_view rest = std::string_view(start).substr(std::min(start.find(name + " -"), start.size()));
      TakeWord(rest);
      TakeWord(rest);
      return std::int64_t{TryParse<int>(TakeWord(rest)).value_or(0)};
    };
    return field("sample_count") * std::clamp<std::int64_t>(field("sample_n_bytes"), 0, 8) * info.channels;
  }
  SF_CHUNK_INFO chunk = container == SF_FORMAT_AIFF ? SF_CHUNK_INFO{"SSND", 4} : SF_CHUNK_INFO{"data", 4};
  SF_CHUNK_ITERATOR* const found = sf_get_chunk_iterator(file, &chunk);
  return found != nullptr && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR ? chunk.datalen : 0;
}

// libsndfile takes a file that was cut for a shorter recording. A program that writes to a pipe cannot go
// back to correct the length, so it states a guess, or about 2^31 or 2^32 bytes. Its status says if it ended
// well.
void CheckStatedLength(std::int64_t stated, std::int64_t bytes, const std::string& name) {
  constexpr std::int64_t kLeastPlaceholder = 0x7f000000;
  if (stated <= bytes || stated >= kLeastPlaceholder) return;
  const std::string fault = fmt::format(
      "its header states {} bytes of samples, and it has {} bytes; is it truncated?", stated, bytes);
  if (!name.ends_with('|')) throw Error(fault);
  Warn("{}: {}", name, fault);
}

Channels DecodeAudio(Input& input, int sample_rate) {
  const std::string start(input.Peek(1024));
  const SeekableCopy copy;
  const std::int64_t bytes = copy.Fill(input);
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(
      sf_open_fd(copy.Descriptor(), SFM_READ, &info, SF_FALSE), sf_close);
  if (!file) Fail("cannot read it as audio: {}", sf_strerror(nullptr));
  CheckStatedLength(StatedBytes(file.get(), info, start), bytes, input.Name());
  if (info.samplerate != sample_rate)
    Fail("the sample rate is {} Hz, but --sample-frequency is {}", info.samplerate, sample_rate);

  // Block by block, as a header that was written to a pipe does not know the length.
  constexpr sf_count_t kBlock = 4096;
  Channels channels(info.channels);
  std::vector<float> block(kBlock * info.channels);
  while (const sf_count_t count = sf_readf_float(file.get(), block.data(), kBlock)) {
    if (sf_error(file.get())) break;
    if ((std::ssize(channels[0]) + count) * info.channels > kMostArrayValues)
      Fail("it has more than {} samples", kMostArrayValues);
    for (sf_count_t i = 0; i < count * info.channels; ++i)
      channels[i % info.channels].push_back(32768 * block[i]);
  }
  if (sf_error(file.get())) Fail("the audio is damaged: {}", sf_strerror(file.get()));
  if (!std::ranges::all_of(channels, AllFinite)) Fail("the audio holds NaN or infinity");
  return channels;
}

// Keeps the latest recording, which the next segment most likely shares.
class Recordings {
 public:
  explicit Recordings(int sample_rate) : sample_rate_(sample_rate) {}

  std::span<const float> Samples(const std::string& location, int channel) {
    if (location.empty()) Fail("the line needs a file name or a command");
    if (location != location_) {
      Input input(location);
      channels_ = WithContext(location, [&] { return DecodeAudio(input, sample_rate_); });
      location_ = location;
    }
    if (channel < 0 && channels_.size() > 1)
      Fail("{}: it has {} channels; choose one with --channel", location, channels_.size());
    if (channel >= std::ssize(channels_))
      Fail("{}: there is no channel {}; it has {}, counted from 0", location, channel, channels_.size());
    return channels_[std::max(channel, 0)];
  }

 private:
  int sample_rate_;
  std::string location_;
  Channels channels_;
};

// An end of -1 is the recording's.
std::span<const float> CutSegment(std::span<const float> samples, double rate, double start, double end) {
  constexpr double kOvershoot = 0.5;  // Seconds, as Kaldi allows.
  const double duration = static_cast<double>(samples.size()) / rate;
  if (end == -1) end = duration;
  const bool fits = start >= 0 && start < std::min(end, duration) && end <= duration + kOvershoot;
  if (!fits) Fail("there is no segment from {} to {} s in a recording of {} s", start, end, duration);
  return samples.first(std::lround(std::min(end, duration) * rate)).subspan(std::lround(start * rate));
}

}  // namespace

void ForEachUtterance(const std::string& wav_scp, const AudioOptions& options, const AudioVisitor& visit) {
  const TextTable locations(wav_scp);
  Recordings recordings(options.sample_rate);
  if (options.segments.empty()) {
    for (const TextLine& line : locations.Lines()) {
      const auto read = [&] { return recordings.Samples(line.rest, options.channel); };
      visit(line.key, WithContext(locations.Where(line.key), read));
    }
    return;
  }
  const TextTable segments(options.segments);
  for (const TextLine& line : segments.Lines()) {
    const auto read = [&] {
      const auto fields = line.Fields();
      if (fields.size() != 3 && fields.size() != 4)
        Fail("expected a recording, a start and an end, found {}", Quoted(line.rest));
      const TextLine* recording = locations.Find(fields[0]);
      if (!recording) Fail("the recording {} is not in {}", fields[0], locations.Name());
      const int channel = fields.size() == 4 ? Parse<int>(fields[3]) : options.channel;
      return CutSegment(recordings.Samples(recording->rest, channel), options.sample_rate,
                        Parse<double>(fields[1]), Parse<double>(fields[2]));
    };
    visit(line.key, WithContext(segments.Where(line.key), read));
  }
}

}  // namespace senone
