#include "io/input_pause.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <utility>

namespace senone {
namespace {

struct PauseHandler {
  const std::function<void()>& call;
  int first_milliseconds;
};

// Per thread, as a table opens Inputs of its own for the entries of a script.
thread_local const PauseHandler* pause_handler = nullptr;

struct RestoreHandler {
  const PauseHandler* outer;
  ~RestoreHandler() { pause_handler = outer; }
};

// Carries the handler's exception past the readers, which catch Error.
struct HandlerFailed : std::exception, std::nested_exception {};

}  // namespace

void WatchForPauses(const std::function<void()>& read, const std::function<void()>& on_pause,
                    int first_milliseconds) {
  const PauseHandler handler{on_pause, first_milliseconds};
  const RestoreHandler restore{std::exchange(pause_handler, &handler)};
  try {
    read();
  } catch (const HandlerFailed& failure) {
    failure.rethrow_nested();
  }
}

void NoticePause(int descriptor) {
  if (pause_handler == nullptr) return;
  pollfd input{descriptor, POLLIN, 0};
  for (int wait = pause_handler->first_milliseconds; TEMP_FAILURE_RETRY(poll(&input, 1, wait)) == 0;
       wait = kPauseMilliseconds) {
    try {
      pause_handler->call();
    } catch (...) {
      throw HandlerFailed();
    }
  }
}

}  // namespace senone
