// The files of a run that are for its user: the reports, and at the end the model with all that decoding
// needs.
#pragma once

#include <string>
#include <vector>

#include "bundle/model_bundle.h"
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
  ModelBundle& model;  // As the run began with it.

  void WriteReports(std::vector<Confusion> confusions = {}, std::vector<Fit> worst_fits = {}) const;

  // Makes `model` the result of the run, and writes it.
  void WriteModel() const;

  // The model comes first, so that nothing that only reports can lose it.
  void WriteAll() const;
};

}  // namespace senone
