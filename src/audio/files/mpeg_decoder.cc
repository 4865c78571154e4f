// libsndfile stops at a length that it guesses from the first frame's bit rate, so libmpg123 is called
// directly.
#include <mpg123.h>

#include <algorithm>
#include <array>
#include <new>
#include <string>

#include "audio/files/decoder.h"
#include "base/log.h"

namespace senone {
namespace {

class MpegDecoder final : public AudioDecoder {
 public:
  explicit MpegDecoder(AudioBytes& bytes) : bytes_(bytes) {
    if (!handle_) throw std::bad_alloc();
    Check(mpg123_param(handle_.get(), MPG123_ADD_FLAGS, MPG123_QUIET | MPG123_FORCE_FLOAT, 0));
    Check(mpg123_param(handle_.get(), MPG123_RESYNC_LIMIT, -1, 0));
    Check(mpg123_open_feed(handle_.get()));
    while (mpg123_getformat(handle_.get(), nullptr, nullptr, nullptr) == MPG123_NEED_MORE) {
      if (!Feed()) Fail("cannot read it as audio: it has no MP3 frames");
    }
    format_ = PresentFormat();
    stated_frames_ = mpg123_length(handle_.get());  // Only a Xing or Info frame can tell.
  }

  std::size_t Decode(std::span<float> to) override {
    for (;;) {
      std::size_t bytes = 0;
      const int status = mpg123_read(handle_.get(), to.data(), to.size_bytes(), &bytes);
      if (status == MPG123_NEW_FORMAT && PresentFormat() != format_)
        Fail("its sample rate or number of channels changes on the way");
      if (status != MPG123_NEW_FORMAT && status != MPG123_NEED_MORE && status != MPG123_DONE) Check(status);
      if (bytes > 0) {
        frames_ += static_cast<std::int64_t>(bytes / sizeof(float)) / format_.channels;
        return bytes / sizeof(float);
      }
      if (status == MPG123_DONE || (status == MPG123_NEED_MORE && !Feed())) break;
    }
    CheckEnd();
    return 0;
  }

 private:
  static constexpr std::size_t kPiece = 1 << 13;  // More than any frame.

  void Check(int status) const {
    if (status == MPG123_OK) return;
    if (mpg123_errcode(handle_.get()) == MPG123_OUT_OF_MEM) throw std::bad_alloc();
    Fail("the audio is damaged: {}", mpg123_strerror(handle_.get()));
  }

  Format PresentFormat() const {
    long rate = 0;
    int channels = 0;
    Check(mpg123_getformat(handle_.get(), &rate, &channels, nullptr));
    return {static_cast<int>(rate), channels};
  }

  bool Feed() {
    std::array<char, kPiece> piece{};
    const std::size_t count = bytes_.ReadSome(piece);
    if (count == 0) return false;
    Check(mpg123_feed(handle_.get(), reinterpret_cast<const unsigned char*>(piece.data()), count));
    fed_ += static_cast<std::int64_t>(count);
    tail_.erase(0, tail_.size() - std::min(tail_.size(), kPiece));
    tail_.append(piece.data(), count);
    return true;
  }

  void CheckEnd() const {
    // Encoders differ by a frame or two in what they count.
    if (stated_frames_ > frames_ + std::int64_t{2} * mpg123_spf(handle_.get()))
      return bytes_.ReportShortfall(stated_frames_, frames_, "samples");
    // With no stated length, only a part of a frame at the end tells. A recorded broadcast ends so too.
    const std::int64_t unread = fed_ - mpg123_tell_stream(handle_.get());
    constexpr std::int64_t kHeaderBytes = 4;
    for (const std::int64_t back : {unread, unread + kHeaderBytes}) {
      if (unread > 0 && back <= std::ssize(tail_) && stated_frames_ <= 0 &&
          BigEndianAt(tail_, tail_.size() - back, 2) >= 0xffe0)
        return Warn("{}: it ends within an MP3 frame; is it truncated?", bytes_.Name());
    }
  }

  AudioBytes& bytes_;
  std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> handle_{mpg123_new(nullptr, nullptr),
                                                                   mpg123_delete};
  std::int64_t stated_frames_ = 0, frames_ = 0, fed_ = 0;
  std::string tail_;  // The latest bytes that were fed.
};

}  // namespace

std::unique_ptr<AudioDecoder> OpenMpeg(AudioBytes& bytes) { return std::make_unique<MpegDecoder>(bytes); }

}  // namespace senone
