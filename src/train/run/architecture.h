// The networks of `nnet-train --arch`, which need no prototype.
#pragma once

#include <cstdint>

#include "base/host_matrix.h"
#include "model/model.h"
#include "nnet/loss.h"

namespace senone {

enum class Architecture : std::uint8_t { kDnn, kTdnn, kRnn, kLstm, kBlstm };

struct ArchitectureOptions {
  Architecture kind = Architecture::kDnn;
  int layers = 0;  // 0 for the architecture's own.
  int width = 0;   // Units, or cells in each direction; likewise.
  float dropout = 0.2F;
};

// Normalises features that have those moments (FeatureMoments::Summary), and splices the frames that the
// architecture looks at. A one-way recurrence sees 5 frames ahead, which is its target delay.
Model StandardTransform(Architecture kind, const HostMatrix& moments);

Model StandardModel(const ArchitectureOptions& options, int input_dim, int num_outputs, Objective objective,
                    int seed);

// How a standard model ends: an AffineTransform and, under cross-entropy, a Softmax.
Model StandardOutputLayer(int input_dim, int num_outputs, Objective objective, int seed);

}  // namespace senone
