// d_hidden(t) += weights' * d_gates(t + 1). Sending every block all the gates' derivatives would move four
// times as much as the forward pass does. So a block multiplies its own, by the same weights as there, and
// sends each block its share of that block's sums.
#pragma once

#include "cumatrix/cuda/resident/block.cuh"

namespace senone {

// A letter is [to tile of cells][from block][pair of streams][row of 8]. Its unit is a thread's four sums of
// a tile, as bfloat16 in one 64-bit word. The first gives up its last bit for the tag.
using Packet = unsigned long long;

constexpr std::size_t BackwardLetterBytes(int tiles, int blocks) {
  return sizeof(Packet) * tiles * blocks * blocks * kWarp;
}

__device__ __forceinline__ Packet Packed(const float (&sums)[4], bool tag) {
  const unsigned first = ((__float_as_uint(sums[0]) + 0x10000) >> 16 & 0xfffe) | (tag ? 1 : 0);
  const __nv_bfloat162 upper = __floats2bfloat162_rn(sums[2], sums[3]);
  return Packet{reinterpret_cast<const unsigned&>(upper)} << 32 |
         (unsigned{Bf16(sums[1]).bits} << 16 | first);
}

__device__ __forceinline__ void AddUnpacked(Packet packet, float (&sums)[4]) {
  const auto lower = static_cast<unsigned>(packet), upper = static_cast<unsigned>(packet >> 32);
  sums[0] += __uint_as_float(lower << 16 & 0xfffe0000);
  sums[1] += __uint_as_float(lower & 0xffff0000);
  sums[2] += __uint_as_float(upper << 16);
  sums[3] += __uint_as_float(upper & 0xffff0000);
}

// Two neighbours.
__device__ __forceinline__ void PostIf(bool wanted, Packet* to, Packet first, Packet second) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.relaxed.gpu.global.v2.b64 [%1], {%2, %3}; }" ::"r"(
          int{wanted}),
      "l"(to), "l"(first), "l"(second));
}

__device__ __forceinline__ void PollIf(bool wanted, const Packet* from, Packet& packet) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p ld.relaxed.gpu.global.b64 %0, [%2]; }"
               : "+l"(packet)
               : "r"(int{wanted}), "l"(from));
}

template <class CellType, int Tiles, int Slabs>
struct ResidentBackward : Block<Tiles, 184> {
  using Cell = CellType;
  using ResidentBackward::Block::kCells;
  static constexpr int kGates = Cell::kGates;
  static constexpr int kChunks =
      kGates * kCells / kChunk;  // Of the inner dimension, which is [gate][own cell].
  static constexpr bool kWithTime = false;
  using Weights = ResidentWeights<Slabs * 2 * kChunks>;  // A warp has two products in each slab.

  struct Shared {
    alignas(
        16) Bf16 d_gates[2][kTileStreams][(kChunks | 1) * kChunk];  // An odd length avoids bank conflicts.
    float carried[kMostStreamTiles][Tiles * kTileThreads];
    typename Weights::Spilled spilled;
    UnitSignal operand_ready, operand_read;

    __device__ void Initialize() {
      operand_ready.Initialize(Tiles * kTileThreads);
      operand_read.Initialize(kMultipliers);
    }
  };

  __device__ static Packet* LetterAt(const ResidentSweep<Cell>& sweep, int letter) {
    return reinterpret_cast<Packet*>(sweep.backward_mailbox.data) +
           letter * (Tiles * gridDim.x * gridDim.x * kWarp);
  }
  __device__ static int PlaceInLetter(int to_tile, int from_block, int pair, int row) {
    return (to_tile * gridDim.x + from_block) * kWarp + pair * 8 + row;
  }

  // A thread loads eight neighbouring cells at once, for both of its warp's products. That sets the order in
  // which a tile's rows hold them: the threads of row r have rows 2 (r % 4) and 2 (r % 4) + 1 of tile r / 4.
  __device__ static int CellOfRow(int row, int half) {
    return row / 4 * 8 + row % 2 * 4 + half * 2 + row / 2 % 2;
  }

  // The warp loads 8 x 8 blocks with the inner index down their rows, and transposes them. Outside the matrix
  // it reads other weights, which meet zeros or give sums that are not used.
  __device__ __forceinline__ static Fragment LoadWeights(MatrixView<const Bf16> weights, int slab,
                                                         int product, int chunk) {
    const int lane = threadIdx.x % kWarp, cells = weights.cols;
    const int cell = slab * kSlab + threadIdx.x / kWarp * kChunk + lane % 4 * kVector;
    uint2 words[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int inner = chunk * kChunk + lane / 8 * kVector + 2 * i + lane / 4 % 2;
      const int own = min(blockIdx.x * kCells + inner % kCells, cells - 1);
      const uint4 both = __ldg(
          reinterpret_cast<const uint4*>(&weights(inner / kCells * cells + own, cell < cells ? cell : 0)));
      words[i] = product == 0 ? uint2{both.x, both.y} : uint2{both.z, both.w};
      asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0; movmatrix.sync.aligned.m8n8.trans.b16 %1, %1;"
          : "+r"(words[i].x), "+r"(words[i].y));
    }
    return {{words[0].x, words[1].x, words[2].x, words[3].x},
            {words[0].y, words[1].y, words[2].y, words[3].y}};
  }

  __device__ __forceinline__ static void Multiply(const ResidentSweep<Cell>& sweep, Units units,
                                                  Shared& shared) {
    const Weights weights(shared.spilled, [&](int i) {
      return LoadWeights(sweep.weights, i / (2 * kChunks), i / kChunks % 2, i % kChunks);
    });
    const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    const int first_tile = 2 * warp + lane / 16;
    const int place = PlaceInLetter(first_tile, blockIdx.x, lane % 4, lane / 4 % 4 * 2),
              to_next_tile = PlaceInLetter(1, 0, 0, 0);
    for (; !units.InLastStep(); units.Next()) {
      Packet* const first = Settled(LetterAt(sweep, units.Letter(units.step)) + place);
      const int tiles_left = lane % 4 * 2 < units.Streams() ? Tiles * gridDim.x - first_tile : 0;
      shared.operand_ready.Await(units.number);
      uint4 operands[kChunks];
#pragma unroll
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        operands[chunk] = reinterpret_cast<const uint4&>(
            shared.d_gates[units.number & 1][lane / 4][chunk * kChunk + lane % 4 * kVector]);
      }
      shared.operand_read.Send(units.number);
#pragma unroll
      for (int slab = 0; slab < Slabs; ++slab) {
        float sums[2][4] = {};
#pragma unroll
        for (int i = 0; i < 2 * kChunks; ++i)
          MultiplyAdd(sums[i / kChunks], weights[slab * 2 * kChunks + i], operands[i % kChunks]);
        const int tile = slab * (kSlab / kTileCells);
        const bool tag = Units::Tag(units.step);
        PostIf(tile < tiles_left, first + tile * to_next_tile, Packed(sums[0], tag), Packed(sums[1], tag));
      }
    }
  }

  // A warp takes a pair of streams. Each quarter of it adds up every fourth block's packets, and then the
  // quarters trade sums, so that quarter i ends with the whole of a packet's i-th.
  __device__ __forceinline__ static float Receive(const Packet* first, int count, bool tag) {
    constexpr int kSenders = Slabs * kSlab / kCells / 4;
    Packet packets[kSenders];
    for (unsigned stale = 1; __any_sync(kAllLanes, stale & 1);) {
#pragma unroll
      for (int i = 0; i < kSenders; ++i) PollIf(i < count, first + i * 4 * kWarp, packets[i] = tag);
      stale = 0;
#pragma unroll
      for (const Packet packet : packets) stale |= static_cast<unsigned>(packet) ^ tag;
    }
    float sums[4] = {};
#pragma unroll
    for (const Packet packet : packets) AddUnpacked(packet, sums);
    const auto traded = [](int distance, float a, float b) {
      const bool keeps_second = threadIdx.x & distance;
      return (keeps_second ? b : a) + __shfl_xor_sync(kAllLanes, keeps_second ? a : b, distance);
    };
    return traded(8, traded(16, sums[0], sums[2]), traded(16, sums[1], sums[3]));
  }

  struct Inputs {
    typename Cell::Saved saved;
    Bf16 from_above;
    Position position;
  };

  __device__ __forceinline__ static void RunCells(const ResidentSweep<Cell>& sweep, Units all,
                                                  Shared& shared) {
    const Cell& cell = sweep.cell;
    const int pair = CellThread::Index() % kTileThreads / kWarp, quarter = threadIdx.x % kWarp / 8;
    const CellThread thread(kCells, cell.num_cells, 2 * pair + quarter % 2,
                            CellOfRow(threadIdx.x % 8, quarter / 2));
    const auto constants = cell.ConstantsOf(thread.c);
    const FrameRef* const frames = cell.step->rows;
    const int place = PlaceInLetter(Tiles * blockIdx.x + CellThread::Tile(), quarter, pair, threadIdx.x % 8);
    const int senders = CeilDiv<int>(gridDim.x - quarter, 4);

    const auto fetch = [&](int row) {
      return Inputs{cell.Recall(row, thread.c), sweep.d_hidden(row, thread.c), {frames[row].position.before}};
    };
    const auto prefetch = [&](int row) {
      PrefetchToL2(frames + row);
      PrefetchToL2(&sweep.d_hidden(row, thread.c));
      for (int k = 0; k < kGates; ++k) PrefetchToL2(&cell.gates(row, thread.c) + k * cell.num_cells);
      if constexpr (requires { cell.state; }) PrefetchToL2(&cell.state(row + cell.past, thread.c));
    };
    thread.ForEachUnit(all, prefetch, fetch, [&](const Units& units, const Inputs& inputs) {
      const int row = thread.Row(units);
      const bool multiplied = !units.InLastStep();
      if (multiplied && units.number >= 2) shared.operand_read.Await(units.number - 2);
      float& kept = shared.carried[units.tile][CellThread::Index()];
      float carried = units.step == 0 ? 0 : kept, from_next_step = 0;
      if (units.step > 0 && 2 * pair < units.Streams()) {
        from_next_step = Receive(LetterAt(sweep, units.Letter(units.step - 1)) + place, senders,
                                 Units::Tag(units.step - 1));
      }
      const auto d = cell.Backward(row, thread.exists && inputs.position.IsFrame(), constants, inputs.saved,
                                   inputs.from_above + from_next_step, carried);
      if (multiplied) {
        for (int k = 0; k < kGates; ++k)
          shared.d_gates[units.number & 1][thread.slot][k * kCells + thread.column] = d[k];
        shared.operand_ready.Send(units.number);
      }
      kept = carried;
      if (!multiplied && cell.d_initial_state && thread.Stores(units))
        cell.d_initial_state(thread.Stream(units), thread.c) = carried;
      for (int k = 0; k < kGates && thread.Stores(units); ++k)
        (&cell.d_gates(row, thread.c))[k * cell.num_cells] = d[k];
    });
  }
};

}  // namespace senone
