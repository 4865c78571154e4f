#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/atomic_file.h"
#include "io/command.h"

namespace senone {

// Buffered bytes to a name in Kaldi's notation: `-` (standard output), `| command` or a file.
// A regular file is replaced by Commit, and is left as it was without one. One of the InputFiles is refused.
class Output {
 public:
  explicit Output(std::string_view name);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  // Fails now if a file of that name could not be written later, after long work.
  static void CheckWritable(std::string_view name);

  // The name under which a file is written as such. Fails if its path looks like a command.
  static std::string NameOfFile(const std::string& path);

  const std::string& Name() const { return name_; }
  std::int64_t BytesWritten() const { return bytes_written_; }
  bool IsRegularFile() const { return file_ != nullptr; }

  void Write(std::string_view bytes);
  void Flush();
  void Commit();

  // All of Commit but the replacing. Returns the file, if it is a regular one.
  std::unique_ptr<AtomicFile> Finish();

 private:
  void WriteThrough(std::string_view bytes);

  std::string name_;
  std::optional<Command> command_;
  std::unique_ptr<AtomicFile> file_;
  int descriptor_ = 1;
  bool owns_descriptor_ = false;
  std::string buffer_;
  std::int64_t bytes_written_ = 0;
};

void WriteWhole(std::string_view name, std::string_view bytes);

}  // namespace senone
