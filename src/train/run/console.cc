#include "train/run/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

std::string ClockText(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(seconds));
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Console::Console(Objective objective, std::int64_t frames_in_epoch)
    : objective_(objective), frames_in_epoch_(frames_in_epoch), on_terminal_(isatty(STDERR_FILENO) != 0) {}

std::string Console::LossText(const EpochResult& result) const {
  if (!std::isfinite(result.Loss())) return "-";
  if (result.totals.phones > 0)
    return fmt::format("{:.4f} ({:.2f}%)", result.Loss(), result.PhoneErrorRate());
  return fmt::format("{:.4f}", result.Loss()) +
         (objective_ == Objective::kXent ? fmt::format(" ({:.2f}%)", result.Accuracy()) : "");
}

void Console::ShowProgress(int epoch, const EpochResult& so_far) {
  if (!IsLogged(Severity::kInfo)) return;
  const double share = static_cast<double>(so_far.frames) / static_cast<double>(frames_in_epoch_);
  const std::string figures =
      fmt::format("{:3.0f}%, {:.0f} frames/s, loss {:.4f}, {} left", 100 * share, so_far.FramesPerSecond(),
                  so_far.Loss(), ClockText(so_far.seconds * (1 - share) / share));
  if (!on_terminal_) return Log("epoch {}: {}", epoch, figures);
  constexpr int kBarWidth = 16, kUsualColumns = 80;
  winsize window{};
  const int columns =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : kUsualColumns;
  const std::string done(static_cast<std::size_t>(share * kBarWidth), '#');
  const std::string line = fmt::format("epoch {} [{:.<{}}] {}", epoch, done, kBarWidth, figures);
  fmt::print(stderr, "\r{}\x1b[K", line.substr(0, columns - 1));  // A line that wrapped could not be redrawn.
  has_bar_ = true;
}

void Console::ClearBar() {
  if (std::exchange(has_bar_, false)) std::fputs("\r\x1b[K", stderr);
}

void Console::ShowRow(const EpochRecord& record) {
  constexpr std::string_view kRow = "{:>5} {:>9} {:>16} {:>16} {:>9} {}\n";
  if (!IsLogged(Severity::kInfo)) return;
  ClearBar();
  if (!std::exchange(has_heading_, true))
    fmt::print(stderr, kRow, "epoch", "rate", "train loss",
               TakesTranscripts(objective_) ? "cv loss (errors)" : "cv loss", "frames/s", "");
  if (record.epoch == 0) return fmt::print(stderr, kRow, 0, "", "", LossText(record.cv), "", "");
  fmt::print(stderr, kRow, record.epoch, fmt::format("{:.3g}", record.learn_rate), LossText(record.train),
             LossText(record.cv), std::llround(record.train.FramesPerSecond()), NameOf(record.verdict));
}

}  // namespace senone
