#include "train/run/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/log.h"
#include "base/text.h"

namespace senone {

DropoutSchedule::DropoutSchedule(std::string_view text) {
  if (text.empty()) return;
  const std::vector<std::string> items = Split(text, ',');
  if (items.size() < 2) Fail("expected at least two rates, as in '0,0.3@0.5,0'");
  for (const std::string& item : items) {
    const std::vector<std::string> parts = Split(item, '@');
    const double usual = points_.empty() ? 0 : points_.size() + 1 == items.size() ? 1 : 0.5;
    const double fraction = parts.size() > 1 ? Parse<double>(Trimmed(parts[1])) : usual;
    const auto rate = Parse<float>(Trimmed(parts[0]));
    const bool in_order =
        usual == 0.5 ? fraction >= points_.back().first && fraction <= 1 : fraction == usual;
    const bool is_rate = rate >= 0 && rate < 1;
    if (parts.size() > 2 || !in_order || !is_rate)
      Fail("{} needs a rate below 1, at a fraction that rises from 0 to 1", Quoted(item));
    points_.emplace_back(fraction, rate);
  }
}

float DropoutSchedule::At(double fraction) const {
  const auto after = std::ranges::find_if(points_, [&](const auto& point) { return point.first > fraction; });
  if (after == points_.end()) return points_.back().second;
  const auto before = after - 1;
  return std::lerp(before->second, after->second,
                   static_cast<float>((fraction - before->first) / (after->first - before->first)));
}

Schedule::Schedule(const ScheduleOptions& options, double initial_loss)
    : options_(options), dropout_(options.dropout), initial_loss_(initial_loss), best_loss_(initial_loss) {}

bool Schedule::IsDone() const {
  constexpr int kMostDivergences = 12;
  return divergences_ == kMostDivergences || converged_ || epochs_ >= options_.max_epochs;
}

StepRates Schedule::RatesAt(double share) const {
  const double epochs = epochs_ + share, fraction = epochs / options_.max_epochs;
  double rate = options_.kind == ScheduleKind::kNewbob
                    ? newbob_rate_
                    : options_.learn_rate * (1 + std::cos(std::numbers::pi * fraction)) / 2;
  if (epochs < options_.warmup_epochs) rate *= epochs / options_.warmup_epochs;
  return {static_cast<float>(std::ldexp(rate, -divergences_)),
          dropout_.IsEmpty() ? StepValues::kOwnRate : dropout_.At(fraction)};
}

Verdict Schedule::Judge(double loss) {
  // The second term spares a loss near 0, which may double by chance.
  if (!std::isfinite(loss) ||
      (!options_.prefers_last && loss > std::max(2 * best_loss_, initial_loss_ / 2))) {
    ++divergences_;
    return Verdict::kDiverged;
  }
  ++epochs_;
  const double before = std::exchange(best_loss_, std::min(best_loss_, loss));
  const bool improves = loss < before, is_newbob = options_.kind == ScheduleKind::kNewbob;
  if (is_newbob) AdvanceNewbob(improves ? (before - loss) / before : 0);
  if (improves || (options_.prefers_last && loss < initial_loss_)) return Verdict::kAccepted;
  return is_newbob ? Verdict::kRejected : Verdict::kKept;
}

// Until an epoch has been accepted, the rate is only too high: it halves, but the run has not begun to end.
void Schedule::AdvanceNewbob(double gain) {
  const bool any_accepted = best_loss_ < initial_loss_;
  converged_ = halving_ && gain < options_.newbob.end_halving_gain;
  halving_ = any_accepted && (halving_ || gain < options_.newbob.start_halving_gain);
  if (halving_ || !any_accepted) newbob_rate_ *= options_.newbob.halving_factor;
}

}  // namespace senone
