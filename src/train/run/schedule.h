// What the learning rate and the dropout rate are at each point of a run, which epochs are kept, and when it
// ends.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "train/run/newbob.h"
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

enum class ScheduleKind : std::uint8_t { kNewbob, kCosine };

struct ScheduleOptions {
  ScheduleKind kind = ScheduleKind::kNewbob;
  float learn_rate = 0;
  float warmup_epochs = 0;  // Over which the rate rises from 0.
  NewbobOptions newbob;     // Its max_epochs is the cosine's length too.
  std::string dropout;      // If empty, each Dropout keeps its own rate.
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
  ScheduleOptions options_;
  DropoutSchedule dropout_;
  Newbob newbob_;
  double initial_loss_, best_loss_;
  int epochs_ = 0, divergences_ = 0;
};

}  // namespace senone
