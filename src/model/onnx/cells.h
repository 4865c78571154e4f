// One direction of a recurrent layer, as ONNX's RNN or LSTM where that is exact, and else as a Scan.
#pragma once

#include <string>

#include "model/onnx/site.h"

namespace senone::onnx_export {

struct Sweep {
  std::string prefix;  // Of its tensors' names.
  bool reversed;
};

// Adds the sweep over the site's x to the site's graph. The state is the last output and, for an LSTM, the
// cells, each [1, streams, dim]. Returns every frame's output, and then the final state.
Values ExportSweep(const Site& site, const Sweep& sweep, const Values& state);

}  // namespace senone::onnx_export
