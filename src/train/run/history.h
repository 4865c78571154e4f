// What each epoch of a run came to.
#pragma once

#include <string>
#include <vector>

#include "train/epoch.h"
#include "train/run/schedule.h"

namespace senone {

// Record 0 is the initial model's, and has only `cv`.
struct EpochRecord {
  int epoch = 0;
  float learn_rate = 0;  // Halfway through.
  EpochResult train, cv;
  Verdict verdict = Verdict::kAccepted;
};

const char* NameOf(Verdict verdict);

// A line of JSON for each record.
std::string MetricsLines(const std::vector<EpochRecord>& history, Objective objective);

}  // namespace senone
