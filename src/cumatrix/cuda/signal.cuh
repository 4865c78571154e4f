#pragma once

#include <cutlass/arch/barrier.h>

#include <cstdint>

#include "cumatrix/cuda/launch.cuh"

namespace senone {

// A one-way barrier in shared memory, between warps with different jobs. It is sent again and again; the
// waiting side says which time it means, counting from 0, and must have seen one before the next can be
// complete.
class Signal {
 public:
  // By one thread, before a barrier of the whole block.
  __device__ void Initialize(int sending_threads) { Barrier::init(&state_, sending_threads); }

  __device__ __forceinline__ void Send() { Barrier::arrive(&state_); }
  __device__ __forceinline__ void Await(int time) const { Barrier::wait(&state_, time & 1); }

 private:
  using Barrier = cutlass::arch::ClusterBarrier;

  std::uint64_t state_;
};

}  // namespace senone
