#pragma once

#include <span>

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/products.h"

namespace senone {

// A bfloat16 product and its epilogue as one kernel, on Hopper. Returns false, having done nothing, if the
// GPU, the operands or the shape call for cuBLAS.
bool LaunchFusedProduct(const Queue& queue, const ProductOp& op);

// Several updates as one such kernel.
struct UpdateWithBias : SgdStep {
  SgdStep bias = {};  // If it has weights, it gets the sums of the first factor's rows: dy' times ones.
};
using GroupedUpdate = Product<Bf16, UpdateWithBias>;

constexpr std::size_t kMostInGroup = 12;
bool SuitsGroup(const GpuTraits& gpu, const GradientProduct<Bf16>& update, bool first);
void LaunchGroup(const Queue& queue, std::span<const GroupedUpdate> updates);

}  // namespace senone
