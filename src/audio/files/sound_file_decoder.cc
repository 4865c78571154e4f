#include <sndfile.h>

#include <algorithm>
#include <exception>
#include <mutex>
#include <utility>
#include <vector>

#include "audio/files/containers.h"
#include "audio/files/decoder.h"
#include "base/log.h"

namespace senone {
namespace {

// libsndfile's handle on bytes that a function gives.
class SoundFile {
 public:
  using ReadAt = std::function<std::size_t(std::int64_t offset, std::span<char> to)>;

  // `info` describes samples that have no header. Otherwise it is all zeros.
  SoundFile(ReadAt read_at, std::int64_t size, SF_INFO info)
      : read_at_(std::move(read_at)), size_(size), info_(info) {
    SF_VIRTUAL_IO functions{Size, Seek, ReadBytes, nullptr, Tell};
    static std::mutex open_mutex;  // Why a file could not be opened is kept in a global variable.
    const std::scoped_lock lock(open_mutex);
    file_.reset(sf_open_virtual(&functions, SFM_READ, &info_, this));
    if (fault_) std::rethrow_exception(fault_);
    if (!file_) {
      Fail(
          "cannot read it as audio: {} Other formats can come from a command, such as 'ffmpeg -i FILE -f wav "
          "- |'",
          sf_strerror(nullptr));
    }
  }
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  AudioDecoder::Format GetFormat() const { return {info_.samplerate, info_.channels}; }
  const SF_INFO& Info() const { return info_; }

  std::size_t Decode(std::span<float> to) {
    const sf_count_t frames = sf_readf_float(file_.get(), to.data(), std::ssize(to) / info_.channels);
    if (fault_) std::rethrow_exception(fault_);
    if (sf_error(file_.get()) != SF_ERR_NO_ERROR)
      Fail("the audio is damaged or truncated: {}", sf_strerror(file_.get()));
    return frames * info_.channels;
  }

 private:
  static SoundFile& Of(void* self) { return *static_cast<SoundFile*>(self); }
  static sf_count_t Size(void* self) { return Of(self).size_; }
  static sf_count_t Tell(void* self) { return Of(self).place_; }

  static sf_count_t Seek(sf_count_t offset, int whence, void* self) {
    SoundFile& file = Of(self);
    const std::int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file.place_ : file.size_;
    if (offset < -base || offset > SF_COUNT_MAX - base) return -1;
    return file.place_ = base + offset;
  }

  // An exception must not pass through the library, so it is kept until that returns.
  static sf_count_t ReadBytes(void* to, sf_count_t count, void* self) {
    SoundFile& file = Of(self);
    count = std::min(count, file.size_ - file.place_);
    if (count <= 0 || file.fault_) return 0;
    try {
      count = static_cast<sf_count_t>(file.read_at_(file.place_, std::span(static_cast<char*>(to), count)));
    } catch (...) {
      file.fault_ = std::current_exception();
      return 0;
    }
    file.place_ += count;
    return count;
  }

  ReadAt read_at_;
  std::int64_t size_, place_ = 0;
  SF_INFO info_;
  std::exception_ptr fault_;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
};

class PlainSampleDecoder final : public AudioDecoder {
 public:
  PlainSampleDecoder(SoundFile::ReadAt read_at, Format format, int encoding)
      : file_(std::move(read_at), /*size=*/std::int64_t{1} << 60,
              {.samplerate = format.sample_rate,
               .channels = format.channels,
               .format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | encoding}) {
    format_ = format;
  }

  std::size_t Decode(std::span<float> to) override { return file_.Decode(to); }

 private:
  SoundFile file_;
};

class SoundFileDecoder final : public AudioDecoder {
 public:
  SoundFileDecoder(AudioBytes& bytes, std::optional<std::int64_t> unknown_length_at)
      : bytes_(bytes), unknown_length_at_(unknown_length_at), parts_(CheckedParts(bytes)) {
    format_ = OpenNextPart();
  }

  std::size_t Decode(std::span<float> to) override {
    for (;;) {
      const std::size_t count = file_->Decode(to);
      frames_ += static_cast<std::int64_t>(count) / format_.channels;
      if (count > 0) return count;
      const SF_INFO& info = file_->Info();
      if ((info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX &&
          frames_ < info.frames)
        bytes_.ReportShortfall(info.frames, frames_, "samples");
      if (next_part_ == parts_.size()) return 0;
      if (OpenNextPart() != format_) Fail("its sample rate or number of channels changes on the way");
    }
  }

 private:
  Format OpenNextPart() {
    const ByteRange part = parts_[next_part_++];
    const auto read_at = [this, part](std::int64_t offset, std::span<char> to) {
      const std::size_t count = bytes_.ReadAt(part.start + offset, to);
      for (std::int64_t i = 0; unknown_length_at_ && i < 4; ++i) {
        const std::int64_t place = *unknown_length_at_ + i - offset;
        if (place >= 0 && std::cmp_less(place, count)) to[place] = '\xff';
      }
      return count;
    };
    file_ = std::make_unique<SoundFile>(read_at, part.size, SF_INFO{});
    return file_->GetFormat();
  }

  AudioBytes& bytes_;
  std::optional<std::int64_t> unknown_length_at_;
  std::vector<ByteRange> parts_;
  std::size_t next_part_ = 0;
  std::int64_t frames_ = 0;
  std::unique_ptr<SoundFile> file_;
};

}  // namespace

std::unique_ptr<AudioDecoder> OpenSoundFile(AudioBytes& bytes,
                                            std::optional<std::int64_t> unknown_length_at) {
  return std::make_unique<SoundFileDecoder>(bytes, unknown_length_at);
}

std::unique_ptr<AudioDecoder> OpenPlainSamples(std::function<std::size_t(std::span<char>)> read,
                                               AudioDecoder::Format format, int encoding) {
  // libsndfile reads such samples in order, and takes a short read for their end.
  auto read_fully = [read = std::move(read)](std::int64_t /*offset*/, std::span<char> to) {
    std::size_t done = 0;
    for (std::size_t count = 1; count > 0 && done < to.size(); done += count) count = read(to.subspan(done));
    return done;
  };
  return std::make_unique<PlainSampleDecoder>(std::move(read_fully), format, encoding);
}

}  // namespace senone
