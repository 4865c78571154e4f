// The whole job of nnet-forward: a table of features in, a table of scores out.
#pragma once

#include <functional>
#include <string>

#include "cumatrix/open_device.h"
#include "io/htk/options.h"
#include "score/scorer.h"

namespace senone {

struct ForwardOptions {
  HtkOptions htk;
  HostMatrix training_moments;  // Of the features that the model was trained on, if they are known.
  std::optional<FrontEnd> front_end = {};  // With one, the features may name audio.
  int audio_threads = 1;
};

// The device is opened after the tables, so that a wrong name is reported at once.
void ForwardTables(Scorer scorer, const ForwardOptions& options, const std::function<Compute()>& open_device,
                   const std::string& features, const std::string& scores);

}  // namespace senone
