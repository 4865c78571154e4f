#include "train/run/console.h"

#include <cmath>
#include <utility>

#include "base/log.h"

namespace senone {

Console::Console(Objective objective, std::int64_t frames_in_epoch)
    : objective_(objective), frames_in_epoch_(frames_in_epoch) {}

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
      fmt::format("{:3.0f}%, {:.0f} frames/s, loss {:.4f}, {}", 100 * share, so_far.FramesPerSecond(),
                  so_far.Loss(), TimeLeftText(share, so_far.seconds));
  if (!bar_.OnTerminal()) return Log("epoch {}: {}", epoch, figures);
  bar_.Show(fmt::format("epoch {}", epoch), share, figures);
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
