// How the fused product's work is cut up, and what its warps share.
#pragma once

#include <cooperative_groups.h>

#include <cute/arch/cluster_sm90.hpp>

#include "cumatrix/cuda/fused/product.h"
#include "cumatrix/cuda/signal.cuh"

namespace senone::fused {

constexpr int kDepth = 64;  // Of one stage along the inner dimension: a 128-byte swizzled row.
constexpr int kMostStages = 12;
constexpr int kGroupRows = 64, kGroupThreads = 128, kFinishers = 256;
constexpr int kWidestPack = 8;
constexpr int kSwizzleBytes = 1024;  // What the ring must be aligned to.

template <int Rows, int Cols>
struct Tiling {
  static constexpr int kRows = Rows, kCols = Cols;
  static constexpr int kMultipliers = Rows / kGroupRows * kGroupThreads;
  static constexpr int kWorkers = kMultipliers + kFinishers, kThreads = kWorkers + kGroupThreads;
  static constexpr int kStageBytes = (Rows + Cols) * kDepth * sizeof(Bf16);
  static constexpr int kSumBytes = Rows * Cols * sizeof(float);
  static constexpr int kBlocksPerMultiprocessor = Rows > kGroupRows ? 1 : 2;
  // The loading warpgroup gives up most of its registers to the finishers.
  static constexpr int kLoaderRegisters = 32, kFinisherRegisters = Rows > kGroupRows ? 128 : 80;

  // The exclusive ors keep a warp's stores, and its loads of every other four, in different banks.
  __device__ static int SumOffset(unsigned row, unsigned col) {
    return row * Cols + (col ^ (Cols % 32 == 0 ? row % 4 * 8 : 0) ^ col / 32 % 2 * 4);
  }
};

// The grid is (blocks that take turns with the tiles, 1, splits). With splits, a block has one tile.
struct Work {
  int rows, cols, inner;
  int tiles_down, tiles_across;

  NNET_INLINE int Tiles() const { return tiles_down * tiles_across; }
  __device__ int FirstDepth() const { return CeilDiv(inner, kDepth) * blockIdx.z / gridDim.z; }
  __device__ int EndDepth() const { return CeilDiv(inner, kDepth) * (blockIdx.z + 1) / gridDim.z; }

  // Tiles go along the shorter side first, so that the larger operand is read from far memory once.
  __device__ int2 Place(int tile) const {
    return tiles_down < tiles_across ? int2{tile % tiles_down, tile / tiles_down}
                                     : int2{tile / tiles_across, tile % tiles_across};
  }
};

template <class CopyA, class CopyB, class Epilogue>
struct Job {
  static constexpr bool kWithBias = std::is_same_v<Epilogue, UpdateWithBias>;

  CopyA copy_a;
  CopyB copy_b;
  Work work;
  Epilogue epilogue;

  __device__ bool UpdatesBias(int tile) const {
    if constexpr (kWithBias) return epilogue.bias.weights.whole && work.Place(tile).y == 0;
    return false;
  }
};

// The products of one launch, whose tiles are numbered in one run.
template <class JobType, int Capacity>
struct Jobs {
  static constexpr bool kWithBias = JobType::kWithBias;

  JobType jobs[Capacity];
  int count;
  int stages;
  int sums_offset;  // 0, in the ring's place, if a block has one tile.

  // Calls body(job, tile, turn) for this block's tiles.
  template <class Body>
  __device__ __forceinline__ void ForEachTile(Body body) const {
    int tile = blockIdx.x, turn = 0;
#pragma unroll 1
    for (int j = 0; j < (Capacity == 1 ? 1 : count); tile -= jobs[j++].work.Tiles()) {
      for (; tile < jobs[j].work.Tiles(); tile += gridDim.x) body(jobs[j], tile, turn++);
    }
  }
};

// The thread's number, from which the compiler cannot work out offsets ahead of a loop: they would spill.
__device__ __forceinline__ int FreshThreadIndex() {
  int index = threadIdx.x;
  asm volatile("" : "+r"(index));
  return index;
}

// A tile's sums, on their way from the multipliers to the finishers.
struct Sums {
  float* values;
  Signal& free;  // The multipliers send it too: the sums may take the place of a ring that others read.
  Signal& ready;
  float* of_rows;  // For a bias: the sums of the first factor's rows, if the tile is the first across.
};

// Every thread of a split product passes both of these: one before the sums are read, one before they vanish.
__device__ __forceinline__ void SyncCluster() {
  __syncwarp();
  cooperative_groups::this_cluster().sync();
}

__device__ __forceinline__ void LeaveCluster() {
  __syncwarp();
  cute::cluster_arrive_relaxed();
  cute::cluster_wait();
}

}  // namespace senone::fused
