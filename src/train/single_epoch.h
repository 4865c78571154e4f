// One epoch as Kaldi's trainer programs run it: streamed from the tables, with their log lines.
#pragma once

#include <string>

#include "train/job.h"

namespace senone {

struct SingleEpochOptions {
  DataOptions data;
  BatchOptions batching;
  PassSettings pass{.learn_rate = 0.008F, .seed = 777};
  int report_frames = 1800000;
  std::string model_out;  // Unless cross-validating.
  bool binary = true;
};

void RunSingleEpoch(Job& job, const SingleEpochOptions& options);

}  // namespace senone
