// The whole job of nnet-forward: a table of features in, a table of scores out.
#pragma once

#include <string>

#include "cli/device_options.h"
#include "io/htk/options.h"
#include "io/input_files.h"
#include "model/model.h"

namespace senone {

struct ForwardOptions {
  bool no_softmax = false;
  bool apply_log = false;
  std::string class_frame_counts;
  float prior_scale = 1;
  float prior_floor = 1e-10F;
  HtkOptions htk;
  InputFiles inputs;            // Besides the features. No HTK file is written over them.
  HostMatrix training_moments;  // Of the features that the model was trained on, if they are known.
};

// `model` includes its feature transform.
void ForwardTables(Model model, const ForwardOptions& options, const DeviceOptions& device,
                   const std::string& features, const std::string& scores);

}  // namespace senone
