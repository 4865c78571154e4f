#pragma once

#include <span>
#include <vector>

#include "cumatrix/batch.h"

namespace senone {

// The targets of an utterance: for each frame, a sparse list of outputs and their masses.
struct Posterior {
  std::vector<Target> targets;
  std::vector<int> ends;  // Frame t has the targets from ends[t - 1] up to ends[t].

  int NumFrames() const { return static_cast<int>(ends.size()); }
  void EndFrame() { ends.push_back(static_cast<int>(targets.size())); }
  std::span<const Target> Frame(int t) const {
    const int first = t == 0 ? 0 : ends[t - 1];
    return std::span(targets).subspan(first, ends[t] - first);
  }
};

}  // namespace senone
