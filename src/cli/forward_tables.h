// The whole job of nnet-forward: a table of features in, a table of scores out.
#pragma once

#include <string>

#include "cli/device_options.h"
#include "cli/scoring_options.h"
#include "io/htk/options.h"

namespace senone {

struct ForwardOptions {
  HtkOptions htk;
  HostMatrix training_moments;  // Of the features that the model was trained on, if they are known.
};

void ForwardTables(Scorer scorer, const ForwardOptions& options, const DeviceOptions& device,
                   const std::string& features, const std::string& scores);

}  // namespace senone
