#pragma once

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/operations.h"

namespace senone {

// A bfloat16 product and its epilogue as one kernel, on Hopper. Returns false, having done nothing, if the
// GPU, the operands or the shape call for cuBLAS.
bool LaunchFusedProduct(const Queue& queue, const ProductOp& op);

}  // namespace senone
