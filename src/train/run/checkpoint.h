// All that a run needs to go on exactly where it was, and its file.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "io/input.h"
#include "train/run/history.h"

namespace senone {

struct Checkpoint {
  // What must be the same for a run to go on: options and digests.
  std::map<std::string, std::string> identity;
  std::vector<EpochRecord> history;
  TrainerState best;          // The parameters of the last accepted epoch.
  TrainerState epoch_start;   // Empty once the run is over.
  TrainerState within_epoch;  // Empty between epochs.
  EpochResult epoch_so_far;
  std::vector<std::int64_t> frames_of_ranks;  // Within an epoch that several ranks share.

  const EpochRecord& BestRecord() const;
};

// Atomically.
void WriteCheckpoint(const Checkpoint& checkpoint, const std::filesystem::path& path);
Checkpoint ReadCheckpoint(const std::filesystem::path& path);
Checkpoint ReadCheckpoint(Input& input);

}  // namespace senone
