#include "io/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/input_files.h"
#include "io/input_pause.h"

namespace senone {
namespace {

constexpr std::size_t kReadBufferBytes = 1 << 15;

// A `?` is any byte. No text starts with one of these.
constexpr std::array<std::string_view, 14> kAudioSignatures = {
    "RIFF????WAVE", "RIFX????WAVE", "RF64????WAVE", "riff.\x91\xcf", "FORM????AIF",
    "NIST_1A\n  ",  {"fLaC\0", 5},  "fLaC\x80",     {"OggS\0", 5},   {".snd\0", 5},
    {"caff\0", 5},  "ID3\2",        "ID3\3",        "ID3\4"};

// peek(n) gives the first n bytes, or all that there are.
template <class Peek>
bool MatchesAudioSignature(Peek peek) {
  return std::ranges::any_of(kAudioSignatures, [&](std::string_view signature) {
    for (std::size_t i = 0; i < signature.size(); ++i) {
      const std::string_view start = peek(i + 1);
      if (start.size() <= i || (signature[i] != '?' && signature[i] != start[i])) return false;
    }
    return true;
  });
}

}  // namespace

bool HasAudioSignature(std::string_view start) {
  return MatchesAudioSignature([&](std::size_t count) { return start.substr(0, count); });
}

FilePosition FilePosition::Of(std::string_view name) {
  const auto colon = name.find_last_not_of("0123456789");
  if (colon == std::string_view::npos || name[colon] != ':' || colon + 1 == name.size()) {
    return {std::string(name), std::nullopt};
  }
  return {std::string(name.substr(0, colon)), Parse<std::int64_t>(name.substr(colon + 1))};
}

Input::Input(std::string_view name) : name_(Trimmed(name)), buffer_(kReadBufferBytes) {
  if (name_.empty() || name_ == "-") {
    name_ = "standard input";
  } else if (name_.ends_with('|')) {
    const std::string text(Trimmed(std::string_view(name_).substr(0, name_.size() - 1)));
    descriptor_ = command_.emplace(text, /*we_write=*/false).Descriptor();
  } else {
    const FilePosition position = FilePosition::Of(name_);
    descriptor_ = open(position.path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ < 0) FailWithErrno("cannot read " + position.path);
    owns_descriptor_ = true;
    if (struct stat status{}; fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode))
      size_when_opened_ = status.st_size;
    InputFiles::Add(position.path);
    if (position.offset) Seek(*position.offset);
  }
}

Input::Input(ByteSource source) : source_(std::move(source)), buffer_(kReadBufferBytes) {}

std::string Input::NameOfFile(const std::string& path) {
  return Trimmed(path).ends_with('|') || FilePosition::Of(Trimmed(path)).offset ? path + ":0" : path;
}

Input::~Input() {
  if (owns_descriptor_) close(descriptor_);
}

std::size_t Input::ReadSome(char* to, std::size_t most) {
  if (ended_) return 0;
  if (!source_) NoticePause(descriptor_);
  const ssize_t count =
      source_ ? static_cast<ssize_t>(source_(to, most)) : TEMP_FAILURE_RETRY(read(descriptor_, to, most));
  if (count < 0) FailWithErrno("cannot read");
  end_offset_ += count;
  ended_ = count == 0;
  if (ended_ && end_offset_ < size_when_opened_.value_or(0))
    Fail("the file was truncated while it was being read");
  if (ended_ && command_) command_->Finish();
  return count;
}

void Input::Fill(std::size_t wanted) {
  std::memmove(buffer_.data(), buffer_.data() + next_, end_ - next_);
  end_ -= next_;
  next_ = 0;
  if (buffer_.size() < wanted) buffer_.resize(2 * wanted);
  while (end_ < wanted && !ended_) end_ += ReadSome(buffer_.data() + end_, buffer_.size() - end_);
}

void Input::Read(char* to, std::size_t count) {
  const std::size_t buffered = count < kReadBufferBytes ? count : std::min(count, end_ - next_);
  std::memcpy(to, Take(buffered).data(), buffered);
  for (std::size_t done = buffered; done < count;) {  // The rest of a large array bypasses the buffer.
    next_ = end_ = 0;
    done += ReadSome(to + done, count - done);
    if (ended_) FailTruncated();
  }
}

bool Input::RequireInFile(std::size_t bytes) const {
  struct stat status{};
  if (source_ || fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const std::int64_t left = status.st_size - lseek(descriptor_, 0, SEEK_CUR) + (end_ - next_);
  if (std::cmp_less(left, bytes))
    Fail("the data ends too early: a header states {} bytes, and {} follow; is it truncated?", bytes, left);
  return true;
}

void Input::FailTruncated() { Fail("the data ends too early; is it truncated?"); }

bool Input::SkipIf(std::string_view expected) {
  // Byte by byte, so that a pipe is not asked for more than is needed to tell.
  for (std::size_t count = 1; count <= expected.size(); ++count) {
    if (Peek(count) != expected.substr(0, count)) return false;
  }
  Skip(expected.size());
  return true;
}

bool Input::IsAtAudio() {
  return MatchesAudioSignature([&](std::size_t count) { return Peek(count); });
}

void Input::SkipByteOrderMark() {
  if (Tell() == 0 && IsAtAudio()) Fail("this is an audio file, but a list or a table belongs here");
  if (SkipIf("\xff\xfe") || SkipIf("\xfe\xff")) Fail("the text is saved as UTF-16; save it as UTF-8");
  if (SkipIf("\x1f\x8b")) Fail("the data is compressed with gzip; read it as 'gunzip -c FILE |'");
  while (SkipIf(kByteOrderMark)) {
  }
}

int Input::SkipBlanks() {
  while (IsBlank(PeekByte())) Skip(1);
  return PeekByte();
}

int Input::SkipBlanksAndMarks() {
  do {
    SkipBlanks();
    SkipByteOrderMark();
  } while (IsBlank(PeekByte()));
  return PeekByte();
}

int Input::SkipBlanksInLine() {
  while (PeekByte() == ' ' || PeekByte() == '\t') Skip(1);
  return PeekByte() == '\r' ? '\n' : PeekByte();
}

std::string_view Input::PeekWord(char stop) {
  SkipBlanks();
  for (std::size_t length = 0; length <= kLongestWord; ++length) {
    const std::string_view ahead = Peek(length + 1);
    if (ahead.size() == length || IsBlank(ahead.back()) || ahead.back() == stop)
      return ahead.substr(0, length);
  }
  Fail("the word {} is longer than {} bytes", Quoted(Peek(kLongestWord)), kLongestWord);
}

std::string_view Input::Word(char stop) {
  const std::string_view word = PeekWord(stop);
  Skip(word.size());
  return word;
}

std::optional<std::string> Input::Line() {
  if (SkipBlanksAndMarks() == kEnd) return std::nullopt;
  std::size_t length = 0;
  for (std::string_view ahead; (ahead = Peek(length + 1)).size() > length; ++length) {
    if (ahead.back() == '\n' || ahead.back() == '\r') break;
    if (length == kLongestLine) Fail("the line {} is longer than {} bytes", Quoted(ahead), kLongestLine);
  }
  RequireText(Peek(length));
  return std::string(Trimmed(Take(length)));
}

void Input::Seek(std::int64_t offset) {
  const std::int64_t start_offset = end_offset_ - static_cast<std::int64_t>(end_);
  if (offset >= start_offset && offset <= end_offset_) {
    next_ = offset - start_offset;
    return;
  }
  if (lseek(descriptor_, offset, SEEK_SET) < 0) FailWithErrno(fmt::format("cannot seek in {}", name_));
  next_ = end_ = 0;
  end_offset_ = offset;
  ended_ = false;
}

void Input::Finish() {
  while (command_ && !ended_) ReadSome(buffer_.data(), buffer_.size());
  next_ = end_ = 0;
}

}  // namespace senone
