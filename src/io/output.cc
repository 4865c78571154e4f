#include "io/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/input_files.h"

namespace senone {
namespace {

constexpr std::size_t kWriteBufferBytes = 1 << 16;

// A device, a named pipe or an open descriptor: renaming a file over it would not reach its reader.
bool IsWrittenInPlace(const std::string& name) {
  std::error_code ignored;
  const auto status = std::filesystem::status(name, ignored);
  return (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) ||
         name.starts_with("/dev/std") || name.starts_with("/dev/fd/") || name.starts_with("/proc/");
}

}  // namespace

Output::Output(std::string_view name) : name_(Trimmed(name)) {
  if (name_.empty() || name_ == "-") {
    name_ = "standard output";
  } else if (name_.starts_with('|')) {
    const std::string text(Trimmed(std::string_view(name_).substr(1)));
    descriptor_ = command_.emplace(text, /*we_write=*/true).Descriptor();
  } else if (name_.ends_with('|')) {
    Fail("cannot write to '{}': a command that is written to is spelled '| command'", name_);
  } else if (InputFiles::RefuseAsOutput(name_); IsWrittenInPlace(name_)) {
    descriptor_ = open(name_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor_ < 0) FailWithErrno("cannot write " + name_);
    owns_descriptor_ = true;
  } else {
    file_ = std::make_unique<AtomicFile>(name_);
    descriptor_ = file_->Descriptor();
  }
}

void Output::CheckWritable(std::string_view name) {
  const std::string path(Trimmed(name));
  std::error_code ignored;
  // Opening a command would run it, and closing a named pipe would end it.
  if (!path.starts_with('|') && !std::filesystem::is_fifo(path, ignored)) const Output uncommitted(path);
}

std::string Output::NameOfFile(const std::string& path) {
  if (path.empty() || Trimmed(path) != path)
    Fail("the file name {} is empty, or has a blank at one end", Quoted(path));
  if (path.starts_with('|') || path.ends_with('|'))
    Fail("{} looks like a command, but only a file can be written here", Quoted(path));
  return path == "-" ? "./-" : path;
}

Output::~Output() {
  if (owns_descriptor_) close(descriptor_);
}

void Output::Write(std::string_view bytes) {
  bytes_written_ += std::ssize(bytes);
  if (buffer_.size() + bytes.size() > kWriteBufferBytes) Flush();
  if (bytes.size() > kWriteBufferBytes) {
    WriteThrough(bytes);
  } else {
    buffer_ += bytes;
  }
}

void Output::Flush() {
  WriteThrough(buffer_);
  buffer_.clear();
}

void Output::WriteThrough(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0 && errno == EPIPE) {
      if (descriptor_ == STDOUT_FILENO) throw ReaderGone();
      if (command_) command_->Finish();  // Its own failure says more than a broken pipe does.
      Fail("cannot write {}: it stopped reading", name_);
    }
    if (count < 0) FailWithErrno("cannot write " + name_);
    bytes.remove_prefix(count);
  }
}

std::unique_ptr<AtomicFile> Output::Finish() {
  Flush();
  if (command_) command_->Finish();
  if (file_) InputFiles::RefuseAsOutput(name_);  // A script's entries are opened only as their turn comes.
  return std::move(file_);
}

void Output::Commit() {
  if (const auto file = Finish()) file->Commit();
}

void WriteWhole(std::string_view name, std::string_view bytes) {
  Output output(name);
  output.Write(bytes);
  output.Commit();
}

}  // namespace senone
