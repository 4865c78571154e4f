// spdlog has one, but Debian 12's copy of its header does not compile on its own.
#pragma once

#include <chrono>

namespace senone {

class Stopwatch {
 public:
  double Seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

}  // namespace senone
