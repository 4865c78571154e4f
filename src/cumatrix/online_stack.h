// A run of one-frame updates of a whole network, as one operation of a Device.
#pragma once

#include <array>

#include "cumatrix/ops/loss_ops.h"

namespace senone {

class DeviceMemory;

// y = f(Wx x + Wr y(t - 1) + b), trained as nnet/components/unroller.h says. An affine layer has no Wr.
struct OnlineLayer {
  static constexpr int kParts = 3;

  std::array<SgdStep, kParts> parts;  // Wx, Wr, and b as a column.
  Activation activation;
  float diff_clip;
  std::array<MatrixView<float>, 2> rings;  // Of x and of y(t - 1), if it has a Wr.
  MatrixView<float> last_output;           // Likewise.
};

// Layers under a softmax with cross-entropy.
struct OnlineStack {
  static constexpr int kMostLayers = 6;

  std::array<OnlineLayer, kMostLayers> layers;
  int num_layers = 0;
  MatrixView<const float> inputs;  // A row for each frame.
  const StepValues* steps;         // Likewise.
  LossTotals* totals;              // One, which is added to.
  DeviceMemory* workspace;
};

}  // namespace senone
