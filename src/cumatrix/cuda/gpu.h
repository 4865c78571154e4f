// What the CUDA back end's host code and launchers share.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <type_traits>

#include "base/error.h"

namespace senone {

inline void Check(cudaError_t status, const char* doing) {
  if (status != cudaSuccess)
    throw Error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status));
}

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};

// Owns a handle that the function `Destroy` releases.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

// Host memory that the GPU can copy to and from on its own.
using PinnedMemory = Owned<void*, cudaFreeHost>;

inline PinnedMemory AllocatePinned(std::size_t bytes) {
  void* memory = nullptr;
  Check(cudaMallocHost(&memory, bytes), "allocating pinned memory");
  return PinnedMemory(memory);
}

struct GpuTraits {
  int capability;  // 90 for Hopper.
  int multiprocessors;
  int shared_bytes;  // The most that one block may have.
};

// Where a kernel is launched.
struct Queue {
  cudaStream_t stream;
  GpuTraits gpu;
};

}  // namespace senone
