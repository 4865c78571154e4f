// All that a run needs to go on exactly where it was, and its file.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "io/input.h"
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

struct Checkpoint {
  std::map<std::string, std::string>
      identity;  // What must be the same for a run to go on: options and digests.
  std::vector<EpochRecord> history;
  TrainerState best;          // The parameters of the last accepted epoch.
  TrainerState epoch_start;   // Empty once the run is over.
  TrainerState within_epoch;  // Empty between epochs.
  EpochResult epoch_so_far;
  std::vector<std::int64_t> frames_of_ranks;  // Within an epoch that several ranks share.

  const EpochRecord& BestRecord() const;
};

const char* NameOf(Verdict verdict);

// Atomically.
void WriteCheckpoint(const Checkpoint& checkpoint, const std::filesystem::path& path);
Checkpoint ReadCheckpoint(const std::filesystem::path& path);
Checkpoint ReadCheckpoint(Input& input);

// A line of JSON for each record.
std::string MetricsLines(const std::vector<EpochRecord>& history, Objective objective);

}  // namespace senone
