// What the learning rate and the dropout rate are at each point of a run, which epochs are kept, and when it
// ends.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "train/trainer.h"

namespace senone {

// Kaldi's notation, such as `0,0.3@0.5,0`: rates at fractions of the run, joined by straight lines. The first
// and the last stand at 0 and 1; one between them with no `@` stands at 0.5.
class DropoutSchedule {
 public:
  explicit DropoutSchedule(std::string_view text);

  bool IsEmpty() const { return points_.empty(); }
  float At(double fraction) const;

 private:
  std::vector<std::pair<double, float>> points_;
};

// The schedule of Kaldi's train_scheduler.sh. An epoch is kept only if the cross-validation loss fell. Once
// the gain is small, the rate halves after every epoch; when it is then very small, training ends.
struct NewbobOptions {
  float start_halving_gain = 0.01F;  // Relative gains in cross-validation loss.
  float end_halving_gain = 0.001F;
  float halving_factor = 0.5F;
};

enum class ScheduleKind : std::uint8_t { kNewbob, kCosine };

struct ScheduleOptions {
  ScheduleKind kind = ScheduleKind::kNewbob;
  float learn_rate = 0;
  float warmup_epochs = 0;  // Over which the rate rises from 0.
  int max_epochs = 20;
  NewbobOptions newbob;
  std::string dropout;  // If empty, each Dropout keeps its own rate.
  // For transcripts under a cosine. The held-out set is small, and is scored with running statistics that lag
  // behind the weights, so its loss may jump. The last epoch is then the best, and only one that is not
  // finite has diverged.
  bool prefers_last = false;
};

enum class Verdict : std::uint8_t {
  kAccepted,  // The best so far.
  kKept,      // Not the best, but training goes on from it.
  kRejected,  // Training goes on from the epoch before.
  kDiverged   // Likewise, and the epoch is tried again at half the rate.
};

// Its state follows from the losses that it has judged, so a resumed run tells it those again.
class Schedule {
 public:
  Schedule(const ScheduleOptions& options, double initial_loss);

  bool IsDone() const;
  int Epochs() const { return epochs_; }  // Those that are over, less any that diverged.

  // When that share of the next epoch is done.
  StepRates RatesAt(double share) const;

  // Takes the cross-validation loss after an epoch; NaN if anything was not finite.
  Verdict Judge(double loss);

 private:
  void AdvanceNewbob(double gain);

  ScheduleOptions options_;
  DropoutSchedule dropout_;
  double initial_loss_, best_loss_;
  int epochs_ = 0, divergences_ = 0;
  float newbob_rate_ = options_.learn_rate;
  bool halving_ = false, converged_ = false;
};

}  // namespace senone
