#pragma once

#include <functional>

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/matrix_view.h"

namespace senone {

struct GraphOp;

// `scratch` is Device::Scratch, for a graph that is too large for shared memory.
void LaunchGraphOp(const Queue& queue, const GraphOp& op,
                   const std::function<MatrixView<float>(int, int)>& scratch);

}  // namespace senone
