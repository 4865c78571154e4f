#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "base/error.h"

namespace senone {

// Calls `check` ten times a second, on a thread of its own, for faults that leave the main thread waiting for
// ever. The first Error that it throws goes to `on_fault`, on that thread.
class Watchdog {
 public:
  using OnFault = std::function<void(const Error&)>;

  Watchdog(std::function<void()> check, OnFault on_fault)
      : thread_([check = std::move(check), on_fault = std::move(on_fault)](const std::stop_token& stop) {
          constexpr std::chrono::milliseconds kInterval(100);
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any timer;
          try {
            while (!timer.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) check();
          } catch (const Error& error) {
            on_fault(error);
          }
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace senone
