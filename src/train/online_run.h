#pragma once

#include <optional>
#include <span>

#include "cumatrix/online_stack.h"
#include "nnet/network.h"
#include "train/optimizer.h"

namespace senone {

// The planning pass of online training: the layers under a softmax as one operation, less its frames. Nothing
// unless all are affine layers with their activations or simple recurrent ones, under plain SGD.
std::optional<OnlineStack> PlanOnlineStack(std::span<const Layer> layers, Network<float>& network,
                                           const Optimizer<float>& optimizer, int bptt);

}  // namespace senone
