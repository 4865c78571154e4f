// The whole job of nnet-train: epochs under a schedule, with checkpoints and reports.
#pragma once

#include <string>

#include "bundle/model_bundle.h"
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
  int frozen_layers = 0;           // The first so many are not trained.
  int copies = 1;                  // Of each utterance in an epoch. These two are for transcripts.
  std::string augmentation = {};   // As the option has it.
  bool starts_trained = false;     // Then the initial model is a result, if no epoch improves on it.
};

// The loss does not depend on how frames are batched, so cross-validation takes the fastest exact way.
BatchOptions CrossValidationBatching(const Model& model, const BatchOptions& training);

// Trains until the schedule ends, and leaves the files of run_directory.h. If the directory has a checkpoint
// of the same run, it goes on from there, to the same bytes as if it had never stopped. Of several ranks,
// only rank 0 has the directory. `model` is what the job was made from, with all that belongs to it.
void RunTraining(Job& job, TrainingData& data, ModelBundle model, const RunDirectory* directory,
                 const TrainingRunOptions& options);

}  // namespace senone
