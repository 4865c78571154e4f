// The networks of `nnet-train --arch`, which need no prototype.
#pragma once

#include <cstdint>
#include <optional>

#include "base/host_matrix.h"
#include "model/model.h"
#include "nnet/loss.h"

namespace senone {

enum class Architecture : std::uint8_t { kDnn, kTdnn, kRnn, kLstm, kBlstm, kTdnnf, kCnnTdnnf };

struct ArchitectureOptions {
  Architecture kind = Architecture::kDnn;
  int layers = 0;  // 0 for the architecture's own.
  int width = 0;   // Units, or cells in each direction; likewise.
  std::optional<float> dropout = {};
  int stride = 1;  // Input frames for each output.
  bool utterance_mean =
      false;                // Whether the network first subtracts each utterance's mean from its features.
  std::int64_t frames = 0;  // Of the training set. The TDNN-F networks' own sizes follow from it.
};

// Normalises features that have those moments (FeatureMoments::Summary), and splices the frames that the
// architecture looks at. A one-way recurrence sees 5 frames ahead, which is its target delay.
// With a stride the network does the splicing, for only those frames that it needs.
Model StandardTransform(const ArchitectureOptions& options, const HostMatrix& moments);

Model StandardModel(const ArchitectureOptions& options, int input_dim, int num_outputs, Objective objective,
                    int seed);

// How a standard model ends: an AffineTransform and, unless it is for squared error, a Softmax.
Model StandardOutputLayer(int input_dim, int num_outputs, Objective objective, int seed);

}  // namespace senone
