#include "io/unzipped.h"

#include <zlib.h>

#include <memory>
#include <new>

#include "base/log.h"

namespace senone {
namespace {

constexpr std::string_view kGzipMark = "\x1f\x8b";

class Inflater {
 public:
  explicit Inflater(Input& packed) : packed_(packed) {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::size_t Read(char* to, std::size_t most) {
    constexpr std::size_t kPiece = 1 << 14, kMostAtOnce = 1 << 30;
    const auto room = static_cast<uInt>(std::min(most, kMostAtOnce));
    stream_.next_out = reinterpret_cast<Bytef*>(to);
    stream_.avail_out = room;
    while (stream_.avail_out == room) {
      if (member_ended_) {  // Files that were joined with cat are one file.
        if (packed_.Peek(kGzipMark.size()) != kGzipMark) break;
        inflateReset(&stream_);
      }
      const std::string_view bytes = packed_.Peek(kPiece);
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
      stream_.avail_in = bytes.size();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      packed_.Skip(bytes.size() - stream_.avail_in);
      member_ended_ = status == Z_STREAM_END;
      if (status == Z_BUF_ERROR) Input::FailTruncated();
      if (status != Z_OK && !member_ended_)
        Fail("cannot unpack it: {}", stream_.msg ? stream_.msg : zError(status));
    }
    return room - stream_.avail_out;
  }

 private:
  Input& packed_;
  z_stream stream_{};
  bool member_ended_ = false;
};

}  // namespace

Input::ByteSource Unzipped(Input& input) {
  if (input.Peek(kGzipMark.size()) == kGzipMark) {
    return [inflater = std::make_shared<Inflater>(input)](char* to, std::size_t most) {
      return inflater->Read(to, most);
    };
  }
  return [&input](char* to, std::size_t most) {
    const std::size_t count = input.Peek(most).copy(to, most);
    input.Skip(count);
    return count;
  };
}

}  // namespace senone
