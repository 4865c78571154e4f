// Watching the checkpoint of a run in exp/, and stopping the run on its way.
#pragma once

#include <spawn.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <functional>
#include <thread>

#include "bin/programs.h"
#include "train/run/checkpoint.h"

namespace senone {

inline std::vector<double> CvLosses() {
  std::vector<double> losses;
  for (const EpochRecord& record : ReadCheckpoint("exp/checkpoint").history)
    losses.push_back(record.cv.Loss());
  return losses;
}

// How far the checkpoint in exp/ has come.
struct RunPosition {
  std::size_t epoch = 1;
  std::int64_t frames = 0;

  static RunPosition Now() {
    if (!std::filesystem::exists("exp/checkpoint")) return {};
    const Checkpoint checkpoint = ReadCheckpoint("exp/checkpoint");
    return {checkpoint.history.size(), checkpoint.epoch_so_far.frames};
  }

  std::string Announcement() const { return fmt::format("Resuming in epoch {}, after {} of", epoch, frames); }
};

// Starts a script, calls `stop` once the checkpoint has moved on, and returns the script's wait status.
inline int RunUntilItMovesOn(const std::string& command, const std::function<void(pid_t)>& stop) {
  constexpr int kFramesToWaitFor = 200;
  const RunPosition start = RunPosition::Now();
  std::string shell = "sh", option = "-c",
              script = fmt::format("export PATH='{}':$PATH; {} </dev/null 2>stderr", SENONE_BIN_DIR, command);
  const std::array<char*, 4> arguments{shell.data(), option.data(), script.data(), nullptr};
  pid_t child = 0;
  if (posix_spawnp(&child, "sh", nullptr, nullptr, arguments.data(), environ) != 0) return 0;
  int status = 0;
  for (bool stopped = false; waitpid(child, &status, stopped ? 0 : WNOHANG) == 0;) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    const RunPosition now = RunPosition::Now();
    stopped = now.epoch > start.epoch || now.frames > start.frames + kFramesToWaitFor;
    if (stopped) stop(child);
  }
  return status;
}

inline bool WasStoppedInTime(int status) {
  return status != 0 && !ReadCheckpoint("exp/checkpoint").epoch_start.tensors.empty();
}

// On a busy machine a signal can come late, so there are several tries.
inline bool Eventually(const std::function<bool()>& attempt) {
  for (int tries = 0; tries < 30 && !testing::Test::HasFailure(); ++tries) {
    if (attempt()) return true;
  }
  return false;
}

}  // namespace senone
