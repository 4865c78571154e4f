#pragma once

#include <cstdio>
#include <string>

namespace senone {

// A shell command at the other end of a pipe: `command |` or `| command` in Kaldi's notation.
class Command {
 public:
  Command(std::string text, bool we_write);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command();

  int Descriptor() const { return fileno(pipe_); }

  // Closes the pipe, waits for the command, and fails unless it succeeded.
  void Finish();

 private:
  std::string text_;
  std::FILE* pipe_;
};

}  // namespace senone
