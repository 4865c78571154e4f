// How a layer's outputs lie in time. Training, streaming and the export to ONNX all go by this.
#pragma once

#include <cstdint>

namespace senone {

struct Timing {
  // Output t reads the input frames from stride * t - left to stride * t + right. T frames give ceil(T /
  // stride).
  std::int64_t left = 0, right = 0;
  int stride = 1;

  bool recurrent = false;        // It carries state from frame to frame.
  bool runs_backward = false;    // Some of that state comes from later frames.
  bool whole_utterance = false;  // An output depends on all frames, in some other way.
  bool one_output = false;  // It gives one output for the utterance, which stands in the last frame's row.

  bool operator==(const Timing&) const = default;

  bool IsFrameWise() const { return *this == Timing{}; }

  // Whether it reads other frames than those that carried state can stand for, so that a chunk may lack them.
  bool ReadsNeighbours() const { return left > 0 || right > 0 || whole_utterance; }
};

}  // namespace senone
