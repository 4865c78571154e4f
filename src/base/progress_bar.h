#pragma once

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

namespace senone {

// "0:01:30 left", if that share of some work, above 0, took so many seconds.
inline std::string TimeLeftText(double share, double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(seconds * (1 - share) / share));
  return fmt::format("{}:{:02}:{:02} left", whole / 3600, whole / 60 % 60, whole % 60);
}

// A line on standard error that is redrawn in place. It shows only on a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Clear(); }

  bool OnTerminal() const { return on_terminal_; }

  void Show(std::string_view title, double share, std::string_view figures) {
    constexpr int kBarWidth = 16, kUsualColumns = 80;
    if (!on_terminal_) return;
    winsize window{};
    const int columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : kUsualColumns;
    const std::string done(static_cast<std::size_t>(share * kBarWidth), '#');
    const std::string line = fmt::format("{} [{:.<{}}] {}", title, done, kBarWidth, figures);
    fmt::print(stderr, "\r{}\x1b[K",
               line.substr(0, columns - 1));  // A line that wrapped could not be redrawn.
    is_shown_ = true;
  }

  // Before anything else is printed.
  void Clear() {
    if (std::exchange(is_shown_, false)) std::fputs("\r\x1b[K", stderr);
  }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
};

}  // namespace senone
