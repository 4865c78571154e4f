// The GPU's launcher for ops/graph_ops.h: a block for each task. A task's room is shared memory if it fits
// there, and else a slice of global memory.
#include <algorithm>
#include <bit>

#include "cumatrix/cuda/block_team.cuh"
#include "cumatrix/cuda/graph_kernels.h"
#include "cumatrix/ops/graph_ops.h"

namespace senone {
namespace {

struct BlockGraphTeam : BlockTeam {
  void* room;

  template <class Value>
  __device__ __forceinline__ Value* Room() const {
    return static_cast<Value*>(room);
  }

  // A thread has the same states here as in ForEach and Reduce.
  template <class Body>
  __device__ __forceinline__ void ForEachRun(int n, Body body) const {
#pragma unroll 1
    for (int i = threadIdx.x; i < n; i += blockDim.x) body.template operator()<1>(i);
  }

  __device__ __forceinline__ static void Add(std::int32_t* address, std::int32_t value) {
    atomicAdd(address, value);
  }

  template <class T>
  __device__ __forceinline__ static void Prefetch(const T* values, int count) {
    constexpr int kInSector = 32 / sizeof(T);
#pragma unroll 1
    for (int i = threadIdx.x * kInSector; i < count; i += blockDim.x * kInSector)
      asm volatile("prefetch.global.L1 [%0];" ::"l"(values + i));
  }
};

// Knowing that the room is shared lets the compiler use the instructions for it.
template <class Op, bool RoomIsShared>
__global__ void __launch_bounds__(1024, 1)
    GraphKernel(const __grid_constant__ Op op, MatrixView<float> rooms) {
  extern __shared__ __align__(16) float shared_room[];
  AwaitEarlierKernels();
  op(BlockGraphTeam{{}, RoomIsShared ? shared_room : &rooms(blockIdx.x, 0)}, blockIdx.x);
}

}  // namespace

void LaunchGraphOp(const Queue& queue, const GraphOp& op,
                   const std::function<MatrixView<float>(int, int)>& scratch) {
  constexpr std::size_t kStaticSharedBytes = 1024;
  const std::size_t bytes = sizeof(float) * op.room_words;
  const bool fits = bytes + kStaticSharedBytes <= static_cast<std::size_t>(queue.gpu.shared_bytes);
  std::visit(
      [&]<class Op>(const Op& typed) {
        // A sweep is a long chain of dependent steps, so it gets a thread for each state. The other
        // operations have a task for each frame, which fill the GPU with small blocks.
        constexpr bool kIsSweep = requires { typed.Tasks(); };
        const auto threads = Clamp<unsigned>(
            kIsSweep ? RoundUp(op.width, kWarp) : std::bit_ceil<unsigned>(op.width / 16), kWarp, 1024);
        const LaunchShape shape{.grid = dim3(op.tasks),
                                .block = threads,
                                .shared_bytes = fits ? bytes : 0,
                                .starts_early = false};
        if (fits) return Launch(queue, shape, GraphKernel<Op, true>, typed, {});
        Launch(queue, shape, GraphKernel<Op, false>, typed, scratch(op.tasks, op.room_words));
      },
      op.op);
}

}  // namespace senone
