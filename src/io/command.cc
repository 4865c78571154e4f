#include "io/command.h"

#include <sys/wait.h>

#include <utility>

#include "base/log.h"

namespace senone {

Command::Command(std::string text, bool we_write)
    : text_(std::move(text)), pipe_(popen(text_.c_str(), we_write ? "we" : "re")) {
  if (pipe_ == nullptr) FailWithErrno("cannot run '" + text_ + "'");
}

Command::~Command() {
  if (pipe_ != nullptr) pclose(pipe_);
}

void Command::Finish() {
  if (pipe_ == nullptr) return;
  const int status = pclose(std::exchange(pipe_, nullptr));
  if (status < 0) FailWithErrno("cannot wait for '" + text_ + "'");
  if (WIFSIGNALED(status)) Fail("the command '{}' was killed by signal {}", text_, WTERMSIG(status));
  if (status != 0) Fail("the command '{}' failed with status {}", text_, WEXITSTATUS(status));
}

}  // namespace senone
