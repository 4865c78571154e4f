// d_hidden(t) += weights' * d_gates(t + 1). Sending every block all the gates' derivatives would move four times
// as much as the forward pass does. So a block multiplies its own, by the same weights as there, and sends each
// block its share of that block's sums.
#pragma once

#include "cumatrix/cuda/resident/block.cuh"

namespace senone {

// A letter is [to block][from block][pair of streams][row of 8][tile], and its unit is a thread's four sums of a
// tile, as bfloat16 in one 64-bit word. The first gives up its last bit for the tag.
using Packet = unsigned long long;

constexpr std::size_t BackwardLetterBytes(int tiles, int blocks) { return sizeof(Packet) * blocks * blocks * kWarp * tiles; }

__device__ __forceinline__ Packet Packed(const float (&sums)[4], bool tag) {
  const unsigned first = ((__float_as_uint(sums[0]) + 0x10000) >> 16 & 0xfffe) | (tag ? 1 : 0);
  const __nv_bfloat162 upper = __floats2bfloat162_rn(sums[2], sums[3]);
  return Packet{reinterpret_cast<const unsigned&>(upper)} << 32 | (unsigned{Bf16(sums[1]).bits} << 16 | first);
}

__device__ __forceinline__ void AddUnpacked(Packet packet, float (&sums)[4]) {
  const auto lower = static_cast<unsigned>(packet), upper = static_cast<unsigned>(packet >> 32);
  sums[0] += __uint_as_float(lower << 16 & 0xfffe0000);
  sums[1] += __uint_as_float(lower & 0xffff0000);
  sums[2] += __uint_as_float(upper << 16);
  sums[3] += __uint_as_float(upper & 0xffff0000);
}

template <int N>
__device__ __forceinline__ void PostIf(bool wanted, Packet* to, const Packet* packets) {
  if constexpr (N == 1) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.relaxed.gpu.global.b64 [%1], %2; }" ::"r"(int{wanted}), "l"(to), "l"(packets[0]));
  } else {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.relaxed.gpu.global.v2.b64 [%1], {%2, %3}; }" ::"r"(int{wanted}), "l"(to), "l"(packets[0]), "l"(packets[1]));
  }
}

template <int N>
__device__ __forceinline__ void PollIf(bool wanted, const Packet* from, Packet (&packets)[N]) {
  if constexpr (N == 1) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p ld.relaxed.gpu.global.b64 %0, [%2]; }" : "+l"(packets[0]) : "r"(int{wanted}), "l"(from));
  } else {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ld.relaxed.gpu.global.v2.b64 {%0, %1}, [%3]; }" : "+l"(packets[0]), "+l"(packets[1]) : "r"(int{wanted}), "l"(from));
  }
}

template <class CellType, int Tiles, int Slabs>
struct ResidentBackward {
  using Cell = CellType;
  static constexpr int kGates = Cell::kGates, kCells = Tiles * kTileCells;
  static constexpr int kChunks = kGates * kCells / kChunk;  // Of the inner dimension, which is [gate][own cell].
  static constexpr int kMultiplierRegisters = Slabs > 4 ? 184 : 192, kCellRegisters = Slabs > 4 ? 136 : 120;
  static constexpr bool kWithTime = false;
  using Weights = ResidentWeights<Slabs * 2 * kChunks>;  // A warp has two tiles of rows in each slab.

  struct Shared {
    alignas(16) Bf16 d_gates[2][kTileStreams][(kChunks | 1) * kChunk];  // An odd length avoids bank conflicts.
    typename Weights::Spilled spilled;
  };

  __device__ static Packet* PacketsAt(const ResidentSweep<Cell>& sweep, int letter, int to, int from, int pair, int row) {
    const std::size_t parcel = (std::size_t{1} * letter * gridDim.x + to) * gridDim.x + from;
    return reinterpret_cast<Packet*>(sweep.backward_mailbox.data) + (parcel * kWarp + pair * 8 + row) * Tiles;
  }

  // The warp loads 8 x 8 blocks with the inner index down their rows, and transposes them. Outside the matrix it
  // reads other weights, which meet zeros or give sums that are not used.
  __device__ __forceinline__ static Fragment LoadWeights(MatrixView<const Bf16> weights, int slab, int tile, int chunk) {
    const int lane = threadIdx.x % kWarp, cells = weights.cols;
    const auto word = [&](int half, int index) {
      const int inner = chunk * kChunk + lane / 8 * kVector + 2 * index + lane / 4 % 2;
      const int own = min(blockIdx.x * kCells + inner % kCells, cells - 1);
      const int cell = slab * kSlab + threadIdx.x / kWarp * kChunk + tile * kTileCells + 8 * half + lane % 4 * 2;
      unsigned pair = __ldg(reinterpret_cast<const unsigned*>(&weights(inner / kCells * cells + own, cell < cells ? cell : 0)));
      asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
      return pair;
    };
    return {{word(0, 0), word(0, 1), word(0, 2), word(0, 3)}, {word(1, 0), word(1, 1), word(1, 2), word(1, 3)}};
  }

  __device__ __forceinline__ static void Multiply(const ResidentSweep<Cell>& sweep, Units units, Shared& shared) {
    const Weights weights(shared.spilled, [&](int i) { return LoadWeights(sweep.weights, i / (2 * kChunks), i % 2, i / 2 % kChunks); });
    const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    const int first_block = warp * 2 / Tiles, packets_per_block = gridDim.x * kWarp * Tiles;
    for (; !units.InLastStep(); units.Next()) {
      Packet* const first = Settled(PacketsAt(sweep, units.Letter(units.step), first_block, blockIdx.x, lane % 4, lane / 4));
      const int blocks_left = lane % 4 * 2 < units.Streams() ? gridDim.x - first_block : 0;
      Await(kToMultipliers, units.number);
      uint4 operands[kChunks];
#pragma unroll
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        operands[chunk] = reinterpret_cast<const uint4&>(shared.d_gates[units.number & 1][lane / 4][chunk * kChunk + lane % 4 * kVector]);
      }
      if (units.number + 2 + units.tiles < units.count) Send(kOperandRead, units.number);
#pragma unroll
      for (int slab = 0; slab < Slabs; ++slab) {
        float sums[2][4] = {};
#pragma unroll
        for (int i = 0; i < 2 * kChunks; ++i) MultiplyAdd(sums[i % 2], weights[slab * 2 * kChunks + i], operands[i / 2]);
        const Packet packets[2] = {Packed(sums[0], Units::Tag(units.step)), Packed(sums[1], Units::Tag(units.step))};
#pragma unroll
        for (int tile = 0; tile < 2; tile += Tiles) {
          const int block = slab * (kSlab / kCells) + tile;
          PostIf<Tiles>(block < blocks_left, first + block * packets_per_block, packets + tile);
        }
      }
    }
  }

  // A warp takes a pair of streams. Each quarter of it adds up every fourth block's packets, and then the quarters
  // trade sums, so that quarter i ends with the whole of a packet's i-th.
  __device__ __forceinline__ static void Receive(const Packet* first, int count, bool tag, float (&totals)[Tiles]) {
    constexpr int kSenders = Slabs * kSlab / kCells / 4;
    Packet packets[kSenders][Tiles];
    for (unsigned stale = 1; __any_sync(kAllLanes, stale & 1);) {
#pragma unroll
      for (int i = 0; i < kSenders; ++i) {
        for (Packet& packet : packets[i]) packet = tag;
        PollIf(i < count, first + i * 4 * kWarp * Tiles, packets[i]);
      }
      stale = 0;
#pragma unroll
      for (int i = 0; i < kSenders * Tiles; ++i) stale |= static_cast<unsigned>(packets[i / Tiles][i % Tiles]) ^ tag;
    }
    const bool odd = threadIdx.x & 8, upper = threadIdx.x & 16;
    const auto traded = [](bool keeps_second, float a, float b, int distance) {
      return (keeps_second ? b : a) + __shfl_xor_sync(kAllLanes, keeps_second ? a : b, distance);
    };
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      float sums[4] = {};
#pragma unroll
      for (int i = 0; i < kSenders; ++i) AddUnpacked(packets[i][tile], sums);
      totals[tile] = traded(odd, traded(upper, sums[0], sums[2], 16), traded(upper, sums[1], sums[3], 16), 8);
    }
  }

  __device__ __forceinline__ static void RunCells(const ResidentSweep<Cell>& sweep, Units units, Shared& shared, int ahead) {
    const Cell& cell = sweep.cell;
    const int pair = (threadIdx.x - kMultipliers) / kWarp, quarter = threadIdx.x % kWarp / 8;
    const CellThread<Cell, Tiles> thread(cell, 2 * pair + quarter % 2, quarter / 2 * 8 + threadIdx.x % 8);
    const FrameRef* const frames = cell.step->rows;
    for (; !units.Done(); units.Next()) {
      const int stream = thread.Stream(units), row = units.first_row + stream;
      typename Cell::Saved saved[Tiles];
      Bf16 from_above[Tiles];
      float carried[Tiles], from_next_step[Tiles] = {};
      thread.ForEachCell([&](int tile, int c, bool) {
        saved[tile] = cell.Recall(row, c);
        from_above[tile] = sweep.d_hidden(row, c);
        carried[tile] = units.step == 0 ? 0 : sweep.carried(stream, c);
      });
      const Position position{frames[row].position.before};
      thread.LookAhead(units, frames, ahead, [&](int later, int c) {
        for (int k = 0; k < kGates; ++k) PrefetchToL2(&cell.gates(later, c) + k * cell.num_cells);
        if constexpr (requires { cell.state; }) PrefetchToL2(&cell.state(later + cell.past, c));
        PrefetchToL2(&sweep.d_hidden(later, c));
      });
      const bool multiplied = !units.InLastStep();
      if (multiplied && units.number >= 2) Await(kOperandRead, units.number - 2);

      if (units.step > 0 && 2 * pair < units.Streams()) {
        Receive(PacketsAt(sweep, units.Letter(units.step - 1), blockIdx.x, quarter, pair, threadIdx.x % 8),
                CeilDiv<int>(gridDim.x - quarter, 4), Units::Tag(units.step - 1), from_next_step);
      }
      Bf16 d_gates[Tiles][kGates];
      thread.ForEachCell([&](int tile, int, bool exists) {
        const auto d = cell.Backward(row, exists && position.IsFrame(), thread.constants[tile], saved[tile],
                                     from_above[tile] + from_next_step[tile], carried[tile]);
        for (int k = 0; k < kGates; ++k) d_gates[tile][k] = d[k];
      });
      if (multiplied) {
        thread.ForEachCell([&](int tile, int, bool) {
          for (int k = 0; k < kGates; ++k) shared.d_gates[units.number & 1][thread.slot][k * kCells + tile * kTileCells + thread.column] = d_gates[tile][k];
        });
        Send(kToMultipliers, units.number);
      }
      thread.ForEachCell([&](int tile, int c, bool exists) {
        if (!exists || !thread.HasStream(units)) return;
        for (int k = 0; k < kGates; ++k) (&cell.d_gates(row, c))[k * cell.num_cells] = d_gates[tile][k];
        sweep.carried(stream, c) = carried[tile];
      });
    }
  }
};

}  // namespace senone
