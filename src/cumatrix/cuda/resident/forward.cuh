// gates(t) += weights * hidden(t - 1). Every block posts its cells' outputs and reads the whole group's,
// straight into fragments. Its warps split the inner dimension, and their sums meet in shared memory.
#pragma once

#include "cumatrix/cuda/resident/block.cuh"

namespace senone {

// A letter is [chunk of 32 cells][stream][cell], so a warp reads 512 bytes in a row. An output that is at
// most 1 in size leaves the top bit of its exponent free for the tag; any other gives up its last bit.
template <class Cell>
__device__ __forceinline__ unsigned OutputTag(const Cell& cell) {
  return cell.OutputIsAtMostOne() ? 0x4000 : 1;
}

__device__ __forceinline__ std::uint16_t Tagged(float output, unsigned tag_bit, bool tag) {
  const unsigned rounded = (BitsOf(output) + (tag_bit == 1 ? 0x10000 : 0x8000)) >> 16;
  return (rounded & ~tag_bit) | (tag ? tag_bit : 0);
}

constexpr int kChunkValues = kChunk * kTileStreams;

constexpr std::size_t ForwardLetterBytes(int slabs) {
  return std::size_t{1} * slabs * kSlab * kTileStreams * sizeof(Bf16);
}

template <class CellType, int Tiles, int Slabs>
struct ResidentForward : Block<Tiles, 192> {
  using Cell = CellType;
  using ResidentForward::Block::kCells;
  static constexpr int kGates = Cell::kGates;
  static constexpr bool kWithTime = true;
  using Weights = ResidentWeights<Slabs * Tiles * kGates>;

  struct Shared {
    Pack<float, kGates> sums[2][kMultiplierWarps][kTileStreams]
                            [kCells + (kGates == 1 ? 4 : 1)];  // Padded against bank conflicts.
    float state[kMostStreamTiles][Tiles * kTileThreads];
    typename Weights::Spilled spilled;
    UnitSignal posted, sums_ready[Tiles];  // Both count the units that have a product.

    __device__ void Initialize() {
      posted.Initialize(Tiles * kTileThreads);
      for (UnitSignal& signal : sums_ready) signal.Initialize(kMultipliers);
    }
  };

  __device__ static Bf16* LetterAt(const ResidentSweep<Cell>& sweep, int letter) {
    return reinterpret_cast<Bf16*>(sweep.forward_mailbox.data) + letter * (Slabs * kSlab * kTileStreams);
  }

  // The multipliers start a unit when the cells have posted the one so many before it: then its turn of the
  // sums is free, and the other blocks' values are probably there, so that few reads are wasted.
  __device__ static int Lag(const Units& units) { return min(units.tiles, 2); }

  // Beyond the inner dimension the weights are zeros; for cells that do not exist, they are the last one's.
  __device__ __forceinline__ static Fragment LoadWeights(MatrixView<const Bf16> weights, int slab, int tile,
                                                         int gate) {
    const int lane = threadIdx.x % kWarp, cells = weights.cols;
    const int k = slab * kSlab + threadIdx.x / kWarp * kChunk + lane % 4 * kVector;
    const auto mask = [&](int at) {
      return k + at + 1 < cells ? 0xffffffffU : k + at < cells ? 0xffffU : 0U;
    };
    const auto row = [&](int half) {
      const int cell = min(blockIdx.x * kCells + tile * kTileCells + 8 * half + lane / 4, cells - 1);
      const uint4 v = __ldg(reinterpret_cast<const uint4*>(&weights(gate * cells + cell, k < cells ? k : 0)));
      return uint4{v.x & mask(0), v.y & mask(2), v.z & mask(4), v.w & mask(6)};
    };
    return {row(0), row(1)};
  }

  // Reads this thread's operands until they all have the tag, and takes it off. Those from `count` on are
  // zeros.
  __device__ __forceinline__ static void Receive(const Bf16* first, int count, unsigned tag_bits, bool tag,
                                                 uint4 (&operands)[Slabs]) {
    const unsigned tags = tag ? tag_bits : 0;
    for (unsigned stale = tag_bits; __any_sync(kAllLanes, stale & tag_bits);) {
#pragma unroll
      for (int slab = 0; slab < Slabs; ++slab) {
        uint4& v = operands[slab] = {tags, tags, tags, tags};
        asm volatile(
            "{ .reg .pred p; setp.lt.s32 p, %5, %6; @p ld.relaxed.gpu.global.v4.b32 {%0,%1,%2,%3}, [%4]; }"
            : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w)
            : "l"(first + slab * kSlab * kTileStreams), "r"(slab), "r"(count));
      }
      stale = 0;
#pragma unroll
      for (uint4& v : operands) stale |= (v.x ^= tags) | (v.y ^= tags) | (v.z ^= tags) | (v.w ^= tags);
    }
  }

  __device__ __forceinline__ static void Multiply(const ResidentSweep<Cell>& sweep, Units units,
                                                  Shared& shared) {
    const Weights weights(shared.spilled, [&](int i) {
      return LoadWeights(sweep.weights, i / kGates % Slabs, i / (Slabs * kGates), i % kGates);
    });
    const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    const int posted_slabs = CeilDiv<int>(gridDim.x * kCells - warp * kChunk - lane % 4 * kVector, kSlab);
    const unsigned tag_bits = OutputTag(sweep.cell) * 0x10001;
    while (units.step == 0) units.Next();  // The first step has no product.
    for (; !units.Done(); units.Next()) {
      // Lanes with no stream of their own repeat the last one's reads, which costs nothing.
      const Bf16* first = Settled(LetterAt(sweep, units.Letter(units.step - 1)) + warp * kChunkValues +
                                  min(lane / 4, units.Streams() - 1) * kChunk + lane % 4 * kVector);
      shared.posted.Await(units.number - units.tiles);
      uint4 operands[Slabs];
      Receive(first, posted_slabs, tag_bits, Units::Tag(units.step - 1), operands);
#pragma unroll
      for (int tile = 0; tile < Tiles; ++tile) {
        float sums[kGates][4] = {};
#pragma unroll
        for (int i = 0; i < Slabs * kGates; ++i)
          MultiplyAdd(sums[i % kGates], weights[tile * Slabs * kGates + i], operands[i / kGates]);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          Pack<float, kGates> gates;
          for (int k = 0; k < kGates; ++k) gates[k] = sums[k][i];
          shared
              .sums[units.number & 1][warp][lane % 4 * 2 + i % 2][tile * kTileCells + i / 2 * 8 + lane / 4] =
              gates;
        }
        shared.sums_ready[tile].Send(units.number - units.tiles);
      }
    }
    ClearBackwardMailbox(sweep.backward_mailbox);
  }

  // By the multipliers of all the direction's blocks, while the cells take their last step.
  __device__ static void ClearBackwardMailbox(MatrixView<float> mailbox) {
    const int threads = gridDim.x * gridDim.y * kMultipliers;
    const int thread = (blockIdx.y * gridDim.x + blockIdx.x) * kMultipliers + threadIdx.x;
    for (int i = 4 * thread; i < mailbox.rows * mailbox.cols; i += 4 * threads)
      StorePack<4>(mailbox.data + i, {});
  }

  struct Inputs {
    typename Cell::Gates gates;
    Position position;
  };

  __device__ __forceinline__ static void RunCells(const ResidentSweep<Cell>& sweep, Units all,
                                                  Shared& shared) {
    const Cell& cell = sweep.cell;
    const CellThread thread(kCells, cell.num_cells, CellThread::Index() % kTileThreads / kTileCells,
                            threadIdx.x % kTileCells);
    const auto constants = cell.ConstantsOf(thread.c);
    const FrameRef* const frames = cell.step->rows;
    const unsigned tag_bit = OutputTag(cell);
    const int in_block = blockIdx.x * kCells + thread.column;
    const int place_in_letter = in_block / kChunk * kChunkValues + thread.slot * kChunk + in_block % kChunk;

    const auto fetch = [&](int row) {
      Inputs inputs{{}, {frames[row].position.before}};
      for (int k = 0; k < kGates; ++k) inputs.gates[k] = (&cell.gates(row, thread.c))[k * cell.num_cells];
      return inputs;
    };
    const auto prefetch = [&](int row) {
      PrefetchToL2(frames + row);
      for (int k = 0; k < kGates; ++k) PrefetchToL2(&cell.gates(row, thread.c) + k * cell.num_cells);
    };
    thread.ForEachUnit(all, prefetch, fetch, [&](const Units& units, Inputs inputs) {
      const int row = thread.Row(units);
      Bf16* const outgoing = Settled(LetterAt(sweep, units.Letter(units.step)) + place_in_letter);
      float& carried = shared.state[units.tile][CellThread::Index()];
      float state = carried;
      if (units.step == 0) {
        state = cell.StateBefore(row, thread.c);
        for (int k = 0; k < kGates && sweep.first_step; ++k)
          inputs.gates[k] += sweep.first_step(thread.Stream(units), k * cell.num_cells + thread.c);
      } else {
        shared.sums_ready[CellThread::Tile()].Await(units.number - units.tiles);
#pragma unroll
        for (int warp = 0; warp < kMultiplierWarps; ++warp) {
          const Pack<float, kGates> part = shared.sums[units.number & 1][warp][thread.slot][thread.column];
          for (int k = 0; k < kGates; ++k) inputs.gates[k] += part[k];
        }
      }
      typename Cell::Saved saved;
      const float output = cell.Forward(inputs.position.IsFrame(), constants, inputs.gates, state, saved);
      const std::uint16_t tagged = Tagged(output, tag_bit, Units::Tag(units.step));
      asm volatile("st.relaxed.gpu.global.b16 [%0], %1;" ::"l"(outgoing), "h"(tagged));
      if (const int starts = units.number + Lag(units) - units.tiles; starts >= 0) shared.posted.Send(starts);
      carried = state;
      if (!thread.Stores(units)) return;
      sweep.hidden(row, thread.c) = output;
      cell.Save(row, thread.c, saved);
    });
  }
};

}  // namespace senone
