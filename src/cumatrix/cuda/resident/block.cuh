// What a block of either pass is made of. Eight warps multiply, with the weights as tensor-core fragments in
// their registers, and four for each 16 cells run those; with several tiles of streams, one's cells hide
// behind another's products.
#pragma once

#include <algorithm>

#include "cumatrix/cuda/resident/kernels.h"
#include "cumatrix/cuda/signal.cuh"

namespace senone {

constexpr int kTileCells = 16, kTileStreams = 8;  // The m and n of mma.m16n8k16.
constexpr int kVector = 8;                        // The values in a thread's 16-byte load.
constexpr int kChunk = 4 * kVector;               // A warp's load spans this much of the inner dimension.
constexpr int kMultiplierWarps = 8, kMultipliers = kMultiplierWarps * kWarp;
constexpr int kTileThreads = kTileCells * kTileStreams;
constexpr int kMostStreamTiles = 8, kMostHeldFragments = 16;
constexpr int kSlab = kMultiplierWarps * kChunk;

// Tensor cores sum over the inner index in any order, so a thread may take 8 neighbours as its share of two
// products. These are the weights for them, in the rows lane / 4 and lane / 4 + 8 of a tile.
struct Fragment {
  uint4 upper, lower;
};

// sums[2 * half + i] is for row lane / 4 + 8 * half and stream 2 * (lane % 4) + i. The operand is stream lane
// / 4's.
__device__ __forceinline__ void MultiplyAdd(float (&sums)[4], const Fragment& a, const uint4& b) {
  const auto product = [&](unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
  };
  product(a.upper.x, a.lower.x, a.upper.y, a.lower.y, b.x, b.y);
  product(a.upper.z, a.lower.z, a.upper.w, a.lower.w, b.z, b.w);
}

// A multiplying thread's fragments, in the order of their use. Those that registers cannot hold are in shared
// memory, spread evenly among the others, so that their loads hide behind those products.
template <int Count>
class ResidentWeights {
 public:
  static constexpr int kHeld = std::min(Count, kMostHeldFragments);
  using Spilled = uint4[std::max(2 * (Count - kHeld), 1)][kMultipliers];

  // load(i) must have no branches, so that its reads are all in flight at once.
  template <class Load>
  __device__ __forceinline__ ResidentWeights(Spilled& spilled, Load load) : spilled_(spilled) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (IsHeld(i)) continue;
      const Fragment fragment = load(i);
      spilled_[2 * (i - HeldBefore(i))][threadIdx.x] = fragment.upper;
      spilled_[2 * (i - HeldBefore(i)) + 1][threadIdx.x] = fragment.lower;
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (IsHeld(i)) held_[HeldBefore(i)] = load(i);
    }
  }

  __device__ __forceinline__ Fragment operator[](int i) const {
    if (IsHeld(i)) return held_[HeldBefore(i)];
    return {spilled_[2 * (i - HeldBefore(i))][threadIdx.x],
            spilled_[2 * (i - HeldBefore(i)) + 1][threadIdx.x]};
  }

 private:
  __device__ static constexpr int HeldBefore(int i) { return CeilDiv(i * kHeld, Count); }
  __device__ static constexpr bool IsHeld(int i) { return HeldBefore(i + 1) > HeldBefore(i); }

  Spilled& spilled_;
  Fragment held_[kHeld];
};

// Counts through a block's units of work, each one tile of one step. The grid is (blocks, groups,
// directions).
//
// Every tile has two letters in the mailbox, for even and odd steps. A block cannot be two steps ahead of
// another, as it needs that one's values, so a letter has been read before it is written again. Values carry
// a tag bit that flips with each new use of their letter: readers need no flag or fence, but read until all
// tags are the new ones.
struct Units {
  __device__ Units(BatchShape shape, const ResidentPlan& plan, int row_advance)
      : advance(row_advance),
        tile_streams(plan.tile_streams),
        begin_stream(blockIdx.y * plan.group_streams),
        end_stream(min(begin_stream + plan.group_streams, shape.streams)),
        tiles(CeilDiv(end_stream - begin_stream, tile_streams)),
        count(tiles * shape.steps),
        first_tile(blockIdx.y * CeilDiv(plan.group_streams, tile_streams)),
        first_row(advance > 0 ? 0 : shape.Rows() - shape.streams) {}

  __device__ bool Done() const { return number >= count; }
  __device__ bool InLastStep() const { return number + tiles >= count; }
  __device__ int FirstStream() const { return begin_stream + tile * tile_streams; }
  __device__ int Streams() const { return min(tile_streams, end_stream - FirstStream()); }
  __device__ int Letter(int of_step) const { return 2 * (first_tile + tile) + (of_step & 1); }
  __device__ static bool Tag(int of_step) { return (of_step & 2) == 0; }

  __device__ void Next() {
    ++number;
    if (++tile == tiles) tile = 0, ++step, first_row += advance;
  }

  const int advance;  // From a step's rows to the next one's.
  const int tile_streams, begin_stream, end_stream, tiles, count, first_tile;
  int first_row, number = 0, step = 0, tile = 0;
};

// The cell warps get the registers that the multipliers leave.
template <int Tiles, int MultiplierRegisters>
struct Block {
  static constexpr int kCells = Tiles * kTileCells, kThreads = kMultipliers + Tiles * kTileThreads;
  static constexpr int kMultiplierRegisters = MultiplierRegisters;
  static constexpr int kCellRegisters =
      (65536 / kThreads / 8 * 8 * (2 + Tiles) - 2 * MultiplierRegisters) / Tiles;
};

// A signal for each unit, where one side may be a unit ahead of the other.
struct UnitSignal {
  __device__ void Initialize(int sending_threads) {
    for (Signal& signal : turns) signal.Initialize(sending_threads);
  }
  __device__ __forceinline__ void Send(int time) { turns[time & 1].Send(); }
  __device__ __forceinline__ void Await(int time) const { turns[time & 1].Await(time >> 1); }

  Signal turns[2];
};

// Keeps the compiler from putting off the work of computing an address until after a wait.
template <class T>
__device__ __forceinline__ T* Settled(T* address) {
  asm volatile("" : "+l"(address));
  return address;
}

// A cell thread has one cell, and one stream of each tile. If it has none of its own it computes the last
// one's, and stores nothing.
struct CellThread {
  __device__ static int Index() { return threadIdx.x - kMultipliers; }
  __device__ static int Tile() { return Index() / kTileThreads; }

  __device__ CellThread(int block_cells, int num_cells, int own_slot, int column_in_tile)
      : slot(own_slot),
        column(Tile() * kTileCells + column_in_tile),
        exists(blockIdx.x * block_cells + column < num_cells),
        c(min(static_cast<int>(blockIdx.x) * block_cells + column, num_cells - 1)) {}

  __device__ bool Stores(const Units& units) const { return exists && slot < units.Streams(); }
  __device__ int Stream(const Units& units) const {
    return units.FirstStream() + min(slot, units.Streams() - 1);
  }
  __device__ int Row(const Units& units) const { return units.first_row + Stream(units); }

  // Calls run(units, inputs) for every unit, with inputs = fetch(row) loaded one unit ahead. Loads come back
  // in order, so one from far memory would hold up the mailbox's; prefetch(row) brings it to L2 some steps
  // before.
  template <class Prefetch, class Fetch, class Run>
  __device__ __forceinline__ void ForEachUnit(Units units, Prefetch prefetch, Fetch fetch, Run run) const {
    constexpr int kStepsAhead = 4;
    auto next = fetch(Row(units));
    while (!units.Done()) {
      const Units now = units;
      const auto inputs = next;
      units.Next();
      if (!units.Done()) next = fetch(Row(units));
      if (column % 8 == 0 && units.number + kStepsAhead * units.tiles < units.count)
        prefetch(Row(units) + kStepsAhead * units.advance);
      run(now, inputs);
    }
  }

  const int slot, column;  // Within the tile of streams, and within the block.
  const bool exists;
  const int c;
};

}  // namespace senone
