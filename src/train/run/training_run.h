// The whole job of nnet-train: epochs under a schedule, with checkpoints and reports.
#pragma once

#include <string>

#include "data/training_data.h"
#include "train/job.h"
#include "train/run/run_directory.h"
#include "train/run/schedule.h"

namespace senone {

struct TrainingRunOptions {
  BatchOptions batching;
  ScheduleOptions schedule;
  int seed = 777;
  float checkpoint_seconds = 600;  // Within an epoch; there is also one after each.
  int block_frames = 0;            // A rank's, under Sync::kBmuf; 0 for the default.
  std::string command;             // For the report.
  std::string htk_config;          // The keys that the features are read with, for nnet-forward.
};

// Trains until the schedule ends, and leaves the files of run_directory.h. If the directory has a checkpoint
// of the same run, it goes on from there, to the same bytes as if it had never stopped. Of several ranks,
// only rank 0 has the directory.
void RunTraining(Job& job, TrainingData& data, const RunDirectory* directory,
                 const TrainingRunOptions& options);

}  // namespace senone
