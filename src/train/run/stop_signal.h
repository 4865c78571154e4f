#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>

namespace senone {

// While one exists, SIGINT and SIGTERM only ask the run to stop, so that it can write a checkpoint first.
class StopSignal {
 public:
  StopSignal() {
    for (std::size_t i = 0; i < kSignals.size(); ++i)
      before_[i] = std::signal(kSignals[i], [](int signal) { received = signal; });
  }
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], before_[i]);
  }

  static int Received() { return received; }  // 0 for none.

  // Ends the process as the signal would have, so that a calling script stops too.
  [[noreturn]] static void Obey(int signal) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    std::abort();
  }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM};
  static inline std::atomic<int> received = 0;

  std::array<void (*)(int), kSignals.size()> before_{};
};

}  // namespace senone
