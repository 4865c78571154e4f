// The files of a run that are for its user: the reports, and at the end the model with all that decoding
// needs.
#pragma once

#include <string>
#include <vector>

#include "data/training_data.h"
#include "train/job.h"
#include "train/run/confusions.h"
#include "train/run/console.h"
#include "train/run/run_directory.h"

namespace senone {

struct RunResults {
  Job& job;
  const TrainingData& data;
  const RunDirectory& directory;
  const Checkpoint& checkpoint;
  const Console& console;
  std::string command;
  std::string htk_config;

  void WriteReports(std::vector<Confusion> confusions = {}) const;

  // It leaves the best parameters in the job. final.nnet goes last, so that it marks a directory that is
  // complete.
  void WriteAll() const;
};

}  // namespace senone
