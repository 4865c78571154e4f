#pragma once

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/online_stack.h"

namespace senone {

// All the frames in one kernel, with the weights in shared memory. Returns false, having done nothing, if
// they do not fit there.
bool LaunchOnlineStack(const Queue& queue, const OnlineStack& stack);

}  // namespace senone
