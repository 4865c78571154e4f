// What differs between the resident kernel's two passes: which way the weights are read, and what a cell does
// with the sums.
#pragma once

#include "cumatrix/cuda/launch.cuh"
#include "cumatrix/cuda/recurrence_kernel.h"

namespace senone {

constexpr int kTileCells = 16, kTileStreams = 8;  // The m and n of mma.m16n8k16.
constexpr int kVector = 8;                        // The values in a thread's 16-byte load.
constexpr int kChunk = 4 * kVector;               // A warp's load spans this much of the inner dimension.

// Tensor cores sum over the inner index in any order, so a thread may take 8 neighbours for its share of two
// products. These are the weights for them, in the rows lane / 4 and lane / 4 + 8 of a tile.
struct Fragment {
  uint4 upper, lower;
};

__device__ __forceinline__ void MultiplyAdd(float (&sums)[4], const Fragment& a, const uint4& b) {
  const auto product = [&](unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
  };
  product(a.upper.x, a.lower.x, a.upper.y, a.lower.y, b.x, b.y);
  product(a.upper.z, a.lower.z, a.upper.w, a.lower.w, b.z, b.w);
}

// Of eight values, those from `count` on become zero.
__device__ __forceinline__ uint4 KeepFirst(uint4 values, int count) {
  const auto mask = [&](int at) { return count >= at + 2 ? 0xffffffffU : count > at ? 0xffffU : 0U; };
  return {values.x & mask(0), values.y & mask(2), values.z & mask(4), values.w & mask(6)};
}

__device__ __forceinline__ void PrefetchToL2(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// LoadWeights has no branches, so that all its loads are in flight at once: outside the matrix it reads some other
// place, and gives zeros along the inner dimension and anything for cells that do not exist.
//
// A pass has a Work for each cell of each step, in three parts: Fetch before the sums are there, Compute as soon
// as they are, which gives the values that the next step multiplies, and Keep once those have been sent.

// gates(t) += weights * hidden(t - 1): one operand serves every gate's weights, and each gate has a sum.
template <class CellType>
struct ForwardPass {
  using Cell = CellType;
  using Sweep = ResidentSweep<Cell>;
  static constexpr bool kForward = true;
  static constexpr int kOperands = 1, kSums = Cell::kGates;

  __device__ static MatrixView<Bf16> Exchanged(const Sweep& sweep) { return sweep.hidden; }

  __device__ static Fragment LoadWeights(MatrixView<const Bf16> weights, int first_cell, int gate, int chunk) {
    const int lane = threadIdx.x % kWarp, k = chunk * kChunk + lane % 4 * kVector, cells = weights.cols;
    const auto row = [&](int cell) {
      const Bf16* from = &weights(gate * cells + min(cell, cells - 1), k < cells ? k : 0);
      return KeepFirst(__ldg(reinterpret_cast<const uint4*>(from)), cells - k);
    };
    return {row(first_cell + lane / 4), row(first_cell + lane / 4 + 8)};
  }

  __device__ static void Prefetch(const Sweep& sweep, int row, int c) {
    for (int k = 0; k < Cell::kGates; ++k) PrefetchToL2(&sweep.cell.gates(row, c) + k * sweep.cell.num_cells);
    PrefetchToL2(&sweep.hidden(row, c));
  }

  struct Work {
    typename Cell::Gates gates;
    float state;
    typename Cell::Saved saved;

    __device__ void Fetch(const Sweep& sweep, int row, int /*stream*/, int c, bool /*first*/) {
      state = sweep.cell.StateBefore(row, c);
      for (int k = 0; k < Cell::kGates; ++k) gates[k] = (&sweep.cell.gates(row, c))[k * sweep.cell.num_cells];
    }

    __device__ std::array<float, 1> Compute(const Sweep& sweep, int /*row*/, bool is_frame, const typename Cell::Constants& constants,
                                            const Pack<float, kSums>& sums) {
      for (int k = 0; k < Cell::kGates; ++k) gates[k] += sums[k];
      return {sweep.cell.Forward(is_frame, constants, gates, state, saved)};
    }

    __device__ void Keep(const Sweep& sweep, int row, int /*stream*/, int c) const { sweep.cell.Save(row, c, saved); }
  };

  __device__ static Pack<float, kSums> FirstSums(const Sweep& sweep, int stream, int c) {
    Pack<float, kSums> sums{};
    for (int k = 0; k < kSums && sweep.first_step; ++k) sums[k] = sweep.first_step(stream, k * sweep.cell.num_cells + c);
    return sums;
  }
};

// d_hidden(t) += weights' * d_gates(t + 1): the inner dimension is G times as long, and there is one sum.
template <class CellType>
struct BackwardPass {
  using Cell = CellType;
  using Sweep = ResidentSweep<Cell>;
  static constexpr bool kForward = false;
  static constexpr int kOperands = Cell::kGates, kSums = 1;

  __device__ static MatrixView<Bf16> Exchanged(const Sweep& sweep) { return sweep.cell.d_gates; }

  // The warp loads 8 x 8 blocks with the inner index down their rows, and transposes them.
  __device__ static Fragment LoadWeights(MatrixView<const Bf16> weights, int first_cell, int /*gate*/, int chunk) {
    const int lane = threadIdx.x % kWarp;
    const auto word = [&](int half, int index) {
      const int k = chunk * kChunk + lane / 8 * kVector + 2 * index + lane / 4 % 2, cell = first_cell + 8 * half + lane % 4 * 2;
      const Bf16* from = &weights(min(k, weights.rows - 1), cell < weights.cols ? cell : 0);
      unsigned pair = __ldg(reinterpret_cast<const unsigned*>(from)) & (k < weights.rows ? ~0U : 0U);
      asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
      return pair;
    };
    return {{word(0, 0), word(0, 1), word(0, 2), word(0, 3)}, {word(1, 0), word(1, 1), word(1, 2), word(1, 3)}};
  }

  __device__ static void Prefetch(const Sweep& sweep, int row, int c) {
    for (int k = 0; k < Cell::kGates; ++k) {
      PrefetchToL2(&sweep.cell.gates(row, c) + k * sweep.cell.num_cells);
      PrefetchToL2(&sweep.cell.d_gates(row, c) + k * sweep.cell.num_cells);
    }
    PrefetchToL2(&sweep.d_hidden(row, c));
    if constexpr (requires { sweep.cell.state; }) PrefetchToL2(&sweep.cell.state(row, c));
  }

  struct Work {
    typename Cell::Saved saved;
    Bf16 d_hidden;
    float carried;

    __device__ void Fetch(const Sweep& sweep, int row, int stream, int c, bool first) {
      saved = sweep.cell.Recall(row, c);
      d_hidden = sweep.d_hidden(row, c);
      carried = first ? 0 : sweep.carried(stream, c);
    }

    __device__ typename Cell::Gates Compute(const Sweep& sweep, int row, bool is_frame, const typename Cell::Constants& constants,
                                            const Pack<float, kSums>& sums) {
      return sweep.cell.Backward(row, is_frame, constants, saved, d_hidden + sums[0], carried);
    }

    __device__ void Keep(const Sweep& sweep, int /*row*/, int stream, int c) const { sweep.carried(stream, c) = carried; }
  };

  __device__ static Pack<float, kSums> FirstSums(const Sweep& /*sweep*/, int /*stream*/, int /*c*/) { return {}; }
};

}  // namespace senone
