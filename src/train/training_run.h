// The whole job of nnet-train: epochs under the newbob schedule, over a corpus that stays on the device.
#pragma once

#include <filesystem>
#include <string>

#include "train/job.h"
#include "train/newbob.h"

namespace senone {

struct TrainingRunOptions {
  DataOptions data;
  std::string cv_features;  // If empty, a tenth of the utterances is held out.
  std::string cv_targets;   // If empty, those of `data`.
  BatchOptions batching;
  NewbobOptions schedule;
  float learn_rate = 0;
  int seed = 777;
  std::filesystem::path directory;
};

// Leaves final.nnet, final.feature_transform and ali_train_pdf.counts in the directory.
void RunTraining(Job& job, const TrainingRunOptions& options);

}  // namespace senone
