#include "io/input_pause.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <utility>

namespace senone {
namespace {

using PauseHandler = const std::function<void()>;

// Per thread, as a table opens Inputs of its own for the entries of a script.
thread_local PauseHandler* pause_handler = nullptr;

struct RestoreHandler {
  PauseHandler* outer;
  ~RestoreHandler() { pause_handler = outer; }
};

// Carries the handler's exception past the readers, which catch Error.
struct HandlerFailed : std::exception, std::nested_exception {};

}  // namespace

void WatchForPauses(const std::function<void()>& read, const std::function<void()>& on_pause) {
  const RestoreHandler restore{std::exchange(pause_handler, &on_pause)};
  try {
    read();
  } catch (const HandlerFailed& failure) {
    failure.rethrow_nested();
  }
}

void NoticePause(int descriptor) {
  // Shorter gaps are those of a busy pipeline, and would split batches.
  constexpr int kPauseMilliseconds = 100;
  if (pause_handler == nullptr) return;
  pollfd input{descriptor, POLLIN, 0};
  if (TEMP_FAILURE_RETRY(poll(&input, 1, kPauseMilliseconds)) != 0) return;
  try {
    (*pause_handler)();
  } catch (...) {
    throw HandlerFailed();
  }
}

}  // namespace senone
