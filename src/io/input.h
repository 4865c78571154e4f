#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_memory.h"
#include "io/command.h"

namespace senone {

// A name to read, `file:offset`, taken apart. Any other name has no offset.
struct FilePosition {
  std::string path;
  std::optional<std::int64_t> offset;

  static FilePosition Of(std::string_view name);
};

// Whether a file that starts with these 12 bytes has the signature of a common audio format.
bool HasAudioSignature(std::string_view start);

// Buffered bytes from a name in Kaldi's notation: `-` (standard input), `command |`, `file:offset` or a file.
// A command that failed is an Error as soon as its output ends. Only the constructor's errors name the
// input; callers add Name() to the rest, with whatever else they know.
class Input {
 public:
  static constexpr int kEnd = -1;
  static constexpr std::size_t kLongestWord = 1 << 16;
  static constexpr std::size_t kLongestLine = 1 << 20;

  // Gives up to `most` bytes, and none only at the end.
  using ByteSource = std::function<std::size_t(char* to, std::size_t most)>;

  explicit Input(std::string_view name);
  explicit Input(ByteSource source);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  // The name under which a file is read as such, even if its path looks like a command or has an offset.
  static std::string NameOfFile(const std::string& path);

  const std::string& Name() const { return name_; }

  // The next `count` bytes, fewer only at the end. Valid until the next call.
  std::string_view Peek(std::size_t count) {
    if (end_ - next_ < count) Fill(count);
    return {buffer_.data() + next_, std::min(count, end_ - next_)};
  }
  int PeekByte() { return Peek(1).empty() ? kEnd : static_cast<unsigned char>(buffer_[next_]); }
  void Skip(std::size_t peeked) { next_ += peeked; }
  bool SkipIf(std::string_view expected);

  // Exactly `count` bytes, valid until the next call.
  std::string_view Take(std::size_t count) {
    const std::string_view bytes = Peek(count);
    if (bytes.size() < count) FailTruncated();
    Skip(count);
    return bytes;
  }

  // Up to `most` bytes, without waiting for more than the first. Valid until the next call.
  std::string_view TakeSome(std::size_t most) {
    if (most > 0) Peek(1);
    return Take(std::min(most, end_ - next_));
  }

  // A damaged header cannot claim memory: a file must hold the bytes, and for a pipe it grows as they arrive.
  template <class T>
  void ReadArray(std::size_t count, std::vector<T>& values) {
    constexpr std::size_t kFirstPiece = (std::size_t{1} << 24) / sizeof(T);
    const std::size_t first_piece =
        count > kFirstPiece && RequireInFile(count * sizeof(T)) ? count : kFirstPiece;
    values.resize(std::min(count, values.size()));
    for (std::size_t done = 0; done < count; done = values.size()) {
      const std::size_t size = std::min(count, std::max(first_piece, 4 * done));
      values.reserve(size);
      PreferHugePages(values.data(), size * sizeof(T));
      values.resize(size);
      Read(reinterpret_cast<char*>(values.data() + done), (values.size() - done) * sizeof(T));
    }
  }

  // Text. Each Skip returns the byte that follows.
  void SkipByteOrderMark();
  int SkipBlanks();
  int SkipBlanksAndMarks();  // Files that were joined with cat keep their byte order marks.
  int SkipBlanksInLine();
  // After any blanks, the bytes up to a blank or `stop`. Empty at the end. Valid until the next call.
  std::string_view PeekWord(char stop = ' ');
  std::string_view Word(char stop = ' ');
  // The next line that holds more than blanks and marks, trimmed.
  std::optional<std::string> Line();

  bool IsAtAudio();  // It asks a pipe for no more than is needed to tell.

  void Seek(std::int64_t offset);
  std::int64_t Tell() const { return end_offset_ - static_cast<std::int64_t>(end_ - next_); }
  std::optional<std::int64_t> FileSize() const { return size_when_opened_; }  // Of a regular file.

  // Lets a command run to its end, to learn whether it succeeded.
  void Finish();

  [[noreturn]] static void FailTruncated();

 private:
  // Fails if a regular file has fewer bytes left. Returns false if the input is no such file.
  bool RequireInFile(std::size_t bytes) const;
  void Fill(std::size_t wanted);
  void Read(char* to, std::size_t count);
  std::size_t ReadSome(char* to, std::size_t most);

  std::string name_;
  ByteSource source_;
  std::optional<Command> command_;
  int descriptor_ = 0;
  bool owns_descriptor_ = false;
  bool ended_ = false;
  std::vector<char> buffer_;
  std::size_t next_ = 0, end_ = 0;  // The unread part of the buffer.
  std::int64_t end_offset_ = 0;     // Where in the file the buffer ends.
  std::optional<std::int64_t> size_when_opened_;
};

}  // namespace senone
