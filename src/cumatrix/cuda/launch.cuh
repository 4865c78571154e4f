#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "cumatrix/cuda/gpu.h"

namespace senone {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

// From Hopper on, a kernel starts while the one before it still runs, which hides the launch and its set-up.
// Every kernel that is launched so must call this before it touches global memory. It also lets the next
// kernel start, unless that one may read this one's results without waiting.
__device__ __forceinline__ void AwaitEarlierKernels([[maybe_unused]] bool next_starts_early = true) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  if (next_starts_early) cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ __forceinline__ void PrefetchToL2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

struct LaunchShape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  dim3 cluster = {1, 1, 1};
  bool starts_early = true;  // See AwaitEarlierKernels.
  bool cooperative = false;  // All blocks are resident at once, so they may wait for each other.
};

// CUDA is asked once for each kernel.
inline const cudaFuncAttributes& AttributesOf(const void* kernel) {
  thread_local std::unordered_map<const void*, cudaFuncAttributes> known;
  if (const auto found = known.find(kernel); found != known.end()) return found->second;
  cudaFuncAttributes attributes{};
  Check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
  return known[kernel] = attributes;
}

template <class... Parameters>
void Launch(const Queue& queue, const LaunchShape& shape, void (*kernel)(Parameters...),
            const std::type_identity_t<Parameters>&... arguments) {
  if (shape.grid.x == 0 || shape.grid.y == 0) return;
  const cudaFuncAttributes& compiled = AttributesOf(reinterpret_cast<const void*>(kernel));
  if (shape.shared_bytes > 0) {
    // The most that is allowed, as recorded launches of the same kernel may need more than this one.
    Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               queue.gpu.shared_bytes - static_cast<int>(compiled.sharedSizeBytes)),
          "reserving shared memory");
  }
  std::vector<cudaLaunchAttribute> attributes;
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes.emplace_back().id = id;
    return attributes.back().val;
  };
  if (shape.cooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  // A kernel that was compiled for an older GPU runs on Hopper too, but AwaitEarlierKernels is empty in it.
  if (shape.starts_early && queue.gpu.capability >= 90 && compiled.ptxVersion >= 90) {
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  }
  if (shape.cluster.x * shape.cluster.y * shape.cluster.z > 1) {
    add(cudaLaunchAttributeClusterDimension).clusterDim = {shape.cluster.x, shape.cluster.y, shape.cluster.z};
  }
  const cudaLaunchConfig_t config{shape.grid,   shape.block,       shape.shared_bytes,
                                  queue.stream, attributes.data(), static_cast<unsigned>(attributes.size())};
  Check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

}  // namespace senone
