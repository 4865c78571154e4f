#pragma once

#include <span>
#include <vector>

#include "base/host_matrix.h"
#include "cumatrix/batch.h"

namespace senone {

// The targets of an utterance: for each frame, a sparse list of outputs and their masses.
struct Posterior {
  std::vector<Target> targets;
  std::vector<int> ends;  // Frame t has the targets from ends[t - 1] up to ends[t].

  // Dense targets: each frame lists every column of its row.
  static Posterior OfRows(const HostMatrix& matrix) {
    Posterior posterior;
    for (int t = 0; t < matrix.rows && matrix.cols > 0; ++t) {
      for (int id = 0; id < matrix.cols; ++id) posterior.targets.push_back({id, matrix(t, id)});
      posterior.EndFrame();
    }
    return posterior;
  }

  int NumFrames() const { return static_cast<int>(ends.size()); }
  void EndFrame() { ends.push_back(static_cast<int>(targets.size())); }
  std::span<const Target> Frame(int t) const {
    const int first = t == 0 ? 0 : ends[t - 1];
    return std::span(targets).subspan(first, ends[t] - first);
  }
};

}  // namespace senone
