// A group of blocks runs one direction for some of the streams. Each block owns 16 or 32 cells, and holds their
// weights as tensor-core fragments in registers, and in shared memory if there are more.
//
// In a step, a block's eight multiplying warps read what the whole group wrote in the step before, straight from
// L2 into fragments. They need no flag or fence: they read again until no value is the mark of MarkUnwritten.
// They split the inner dimension, and leave their sums in shared memory for four warps that run the cells.
// Streams go eight at a time, as a tile; with several tiles, one's cells hide behind another's products.
#include <cutlass/arch/reg_reconfig.h>

#include <algorithm>

#include "cumatrix/cuda/recurrence_passes.cuh"

namespace senone {
namespace {

constexpr int kMultiplierWarps = 8, kMultipliers = kMultiplierWarps * kWarp;
constexpr int kThreads = kMultipliers + kTileCells * kTileStreams;
constexpr int kMultiplierRegisters = 208, kCellRegisters = 88;
constexpr int kSlab = kMultiplierWarps * kChunk;  // Weights come in slabs: so many cells' outputs, for all gates.
constexpr std::uint16_t kUnwritten = 0xffff;      // A NaN that no conversion from float gives.

// The sizes that are fixed in one kernel: a block has 16 * Tiles cells, of a layer with up to 256 * Slabs.
template <class PassType, int Tiles, int Slabs>
struct Geometry {
  using Pass = PassType;
  static constexpr int kTiles = Tiles, kSlabs = Slabs, kCells = Tiles * kTileCells;
  static constexpr int kGates = Pass::Cell::kGates, kFragmentsPerSlab = Tiles * kGates;

  // The slabs whose operands are in flight at once, and those whose weights the remaining registers hold.
  static constexpr int kWindow = std::min(Slabs, Pass::kOperands == 1 ? 8 : 4 / Tiles);
  static constexpr int kHeld = std::min(Slabs, (168 - 4 * Pass::kOperands * kWindow) / (8 * kFragmentsPerSlab));

  struct Shared {
    // Two in turns. The padding keeps a warp's stores in different banks.
    Pack<float, Pass::kSums> sums[2][kMultiplierWarps][kTileStreams][kCells + (Pass::kSums == 1 ? 4 : 1)];
    uint4 spilled[std::max((Slabs - kHeld) * kFragmentsPerSlab * 2, 1)][kMultipliers];
  };
};

// The grid is (blocks of a group, groups, directions).
struct Partition {
  int group_streams;
  int tile_streams;  // A group's streams are spread evenly over its tiles.
  int first_direction;
  int prefetch, lag;  // TUNE
};

// Counts through a block's units of work, each one tile of one step.
struct Units {
  __device__ Units(BatchShape shape, Partition partition, int row_advance, int first_step)
      : advance(row_advance),
        tile_streams(partition.tile_streams),
        begin_stream(blockIdx.y * partition.group_streams),
        end_stream(min(begin_stream + partition.group_streams, shape.streams)),
        tiles(CeilDiv(end_stream - begin_stream, tile_streams)),
        count(tiles * shape.steps),
        lag(min(tiles, partition.lag)),
        number(first_step * tiles),
        first_row((advance > 0 ? 0 : shape.Rows() - shape.streams) + first_step * advance),
        first_stream(begin_stream) {}

  __device__ bool Done() const { return number >= count; }
  __device__ bool InFirstStep() const { return number < tiles; }
  __device__ int Streams() const { return min(tile_streams, end_stream - first_stream); }

  __device__ void Next() {
    ++number;
    first_stream += tile_streams;
    if (first_stream >= end_stream) first_stream = begin_stream, first_row += advance;
  }

  const int advance;  // From a step's rows to the next one's.
  const int tile_streams, begin_stream, end_stream, tiles, count;
  // The multipliers start a unit when the cells have sent the one so many before it: then its turn of the sums is
  // free, and the other blocks' values are probably there, so that few reads are wasted.
  const int lag;
  int number, first_row, first_stream;
};

// Named barriers between the two kinds of warp, each for even and for odd units.
enum Signal { kSumsReady = 1, kCellsSent = 3 };
__device__ __forceinline__ void Send(Signal signal, int unit) {
  asm volatile("bar.arrive %0, %1;" ::"r"(signal + (unit & 1)), "n"(kThreads) : "memory");
}
__device__ __forceinline__ void Await(Signal signal, int unit) {
  asm volatile("bar.sync %0, %1;" ::"r"(signal + (unit & 1)), "n"(kThreads) : "memory");
}

__device__ __forceinline__ void PublishIf(bool wanted, Bf16* to, Bf16 value) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p st.relaxed.gpu.global.b16 [%0], %1; }" ::"l"(to), "h"(value.bits), "r"(static_cast<int>(wanted)));
}

__device__ __forceinline__ void PollIf(bool wanted, const Bf16* from, uint4& v) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p ld.relaxed.gpu.global.v4.b32 {%0,%1,%2,%3}, [%4]; }"
               : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w)
               : "l"(from), "r"(static_cast<int>(wanted)));
}

// One multiplying thread's weights, and their products with a row of the exchanged matrix.
template <class G>
class Multiplier {
 public:
  using Pass = typename G::Pass;
  using Sums = float[G::kTiles][G::kGates][4];

  __device__ Multiplier(MatrixView<const Bf16> weights, typename G::Shared& shared)
      : inner_left_(Pass::kOperands * weights.cols - FirstOfInner()), spilled_(shared.spilled) {
#pragma unroll
    for (int i = G::kSlabs * G::kFragmentsPerSlab - 1; i >= 0; --i) {
      const int slab = i / G::kFragmentsPerSlab, tile = i / G::kGates % G::kTiles, k = i % G::kGates;
      const int chunk = (slab * Pass::kOperands + k % Pass::kOperands) * kMultiplierWarps + threadIdx.x / kWarp;
      const Fragment fragment = Pass::LoadWeights(weights, blockIdx.x * G::kCells + tile * kTileCells, k, chunk);
      if (i < kHeldFragments) {
        held_[i] = fragment;
      } else {
        spilled_[2 * (i - kHeldFragments)][threadIdx.x] = fragment.upper;
        spilled_[2 * (i - kHeldFragments) + 1][threadIdx.x] = fragment.lower;
      }
    }
  }

  // Where in a row this thread's first operand lies. The others follow a slab's width apart.
  __device__ static int FirstOfInner() { return threadIdx.x / kWarp * kChunk + threadIdx.x % 4 * kVector; }

  // Waits for the row's values, as they are needed.
  __device__ __forceinline__ void Multiply(const Bf16* first, Sums& sums) {
    do {
      Request(first, 0, G::kWindow);
    } while (AnyUnwritten(0, G::kWindow));
#pragma unroll
    for (int slab = 0; slab < G::kSlabs; ++slab) {
      while (slab >= G::kWindow && AnyUnwritten(slab, slab + 1)) Request(first, slab, slab + 1);
#pragma unroll
      for (int j = 0; j < G::kFragmentsPerSlab; ++j) {
        MultiplyAdd(sums[j / G::kGates][j % G::kGates], Weights(slab * G::kFragmentsPerSlab + j), Operand(slab * Pass::kOperands + j % Pass::kOperands));
      }
      if (slab + G::kWindow < G::kSlabs) Request(first, slab + G::kWindow, slab + G::kWindow + 1);
    }
  }

 private:
  static constexpr int kHeldFragments = G::kHeld * G::kFragmentsPerSlab, kOperandsInFlight = G::kWindow * Pass::kOperands;

  __device__ __forceinline__ uint4& Operand(int i) { return operands_[i % kOperandsInFlight]; }

  __device__ __forceinline__ Fragment Weights(int i) const {
    if (i < kHeldFragments) return held_[i];
    return {spilled_[2 * (i - kHeldFragments)][threadIdx.x], spilled_[2 * (i - kHeldFragments) + 1][threadIdx.x]};
  }

  // Past the row's end an operand keeps its old value, which meets weights that are zero.
  __device__ __forceinline__ void Request(const Bf16* first, int begin_slab, int end_slab) {
#pragma unroll
    for (int i = begin_slab * Pass::kOperands; i < end_slab * Pass::kOperands; ++i) PollIf(i * kSlab < inner_left_, first + i * kSlab, Operand(i));
  }

  __device__ __forceinline__ bool AnyUnwritten(int begin_slab, int end_slab) {
    unsigned low = 0, high = 0;  // Two chains of the largest halves.
#pragma unroll
    for (int i = begin_slab * Pass::kOperands; i < end_slab * Pass::kOperands; ++i) {
      low = __vimax3_u16x2(low, Operand(i).x, Operand(i).y);
      high = __vimax3_u16x2(high, Operand(i).z, Operand(i).w);
    }
    const unsigned both = __vmaxu2(low, high);
    return __any_sync(kAllLanes, (both >> 16) == kUnwritten || (both & 0xffff) == kUnwritten);
  }

  int inner_left_;
  uint4 (*spilled_)[kMultipliers];
  Fragment held_[kHeldFragments];
  uint4 operands_[kOperandsInFlight] = {};
};

template <class G>
__device__ __forceinline__ void RunMultipliers(const typename G::Pass::Sweep& sweep, Units units, typename G::Shared& shared) {
  using Pass = typename G::Pass;
  Multiplier<G> multiplier(sweep.weights, shared);
  const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  for (; !units.Done(); units.Next()) {
    // Lanes with no stream of their own repeat the last one's reads, which costs nothing.
    const int row = units.first_row - units.advance + units.first_stream + min(lane / 4, units.Streams() - 1);
    const Bf16* first = &Pass::Exchanged(sweep)(row, Multiplier<G>::FirstOfInner());
    asm volatile("" : "+l"(first));  // Worked out before the wait, not after it.
    Await(kCellsSent, units.number - units.lag);
    typename Multiplier<G>::Sums sums = {};
    multiplier.Multiply(first, sums);
#pragma unroll
    for (int i = 0; i < 4 * G::kTiles; ++i) {
      Pack<float, Pass::kSums> own;
#pragma unroll
      for (int k = 0; k < G::kGates; ++k) own[k % Pass::kSums] = k < Pass::kSums ? sums[i / 4][k][i % 4] : own[0] + sums[i / 4][k][i % 4];
      shared.sums[units.number & 1][warp][lane % 4 * 2 + i % 2][i / 2 * 8 + lane / 4] = own;
    }
    Send(kSumsReady, units.number);
  }
}

// A thread has one stream of each tile, and one cell of each 16.
template <class G>
__device__ __forceinline__ void RunCells(const typename G::Pass::Sweep& sweep, Units units, const typename G::Shared& shared, int prefetch) {
  using Pass = typename G::Pass;
  const int slot = (threadIdx.x - kMultipliers) / kTileCells, column = threadIdx.x % kTileCells;
  const int num_cells = sweep.cell.num_cells, first_cell = blockIdx.x * G::kCells + column;
  const FrameRef* const frames = sweep.cell.step->rows;
  // A thread with no cell or stream of its own computes the last one's, and stores nothing.
  const auto each_cell = [&](auto body) {
#pragma unroll
    for (int j = 0; j < G::kTiles; ++j) {
      const int c = first_cell + j * kTileCells;
      body(j, min(c, num_cells - 1), c < num_cells && slot < units.Streams());
    }
  };
  typename Pass::Cell::Constants constants[G::kTiles];
  each_cell([&](int j, int c, bool) { constants[j] = sweep.cell.ConstantsOf(c); });

  for (; !units.Done(); units.Next()) {
    const int stream = units.first_stream + min(slot, units.Streams() - 1), row = units.first_row + stream;
    typename Pass::Work work[G::kTiles];
    each_cell([&](int j, int c, bool) { work[j].Fetch(sweep, row, stream, c, units.InFirstStep()); });
    const Position position{frames[row].position.before};
    if (prefetch > 0 && units.number + prefetch * units.tiles < units.count && column % 8 == 0) {
      each_cell([&](int, int c, bool) { Pass::Prefetch(sweep, row + prefetch * units.advance, c); });
      PrefetchToL2(frames + row + prefetch * units.advance);
    }
    Bf16* outgoing = &Pass::Exchanged(sweep)(row, first_cell);
    asm volatile("" : "+l"(outgoing));

    Pack<float, Pass::kSums> sums[G::kTiles];
    if (units.InFirstStep()) {
      each_cell([&](int j, int c, bool) { sums[j] = Pass::FirstSums(sweep, stream, c); });
    } else {
      Await(kSumsReady, units.number);
      each_cell([&](int j, int, bool) {
        sums[j] = shared.sums[units.number & 1][0][slot][j * kTileCells + column];
#pragma unroll
        for (int warp = 1; warp < kMultiplierWarps; ++warp) {
          const Pack<float, Pass::kSums> part = shared.sums[units.number & 1][warp][slot][j * kTileCells + column];
          for (int k = 0; k < Pass::kSums; ++k) sums[j][k] += part[k];
        }
      });
    }
    std::array<float, Pass::kOperands> values[G::kTiles];
    each_cell([&](int j, int, bool) { values[j] = work[j].Compute(sweep, row, position.IsFrame(), constants[j], sums[j]); });
    each_cell([&](int j, int, bool own) {
      for (int k = 0; k < Pass::kOperands; ++k) PublishIf(own, outgoing + j * kTileCells + k * num_cells, values[j][k]);
    });
    if (const int starts = units.number + units.lag; starts >= units.tiles && starts < units.count) Send(kCellsSent, units.number);
    each_cell([&](int j, int c, bool own) {
      if (own) work[j].Keep(sweep, row, stream, c);
    });
  }
}

template <class G>
__global__ void __launch_bounds__(kThreads, 1) ResidentKernel(const __grid_constant__ ResidentLayer<typename G::Pass::Cell> layer, Partition partition) {
  extern __shared__ uint4 memory[];
  auto& shared = *reinterpret_cast<typename G::Shared*>(memory);
  const auto& sweep = layer.sweeps[partition.first_direction + blockIdx.z];
  const int advance = G::Pass::kForward ? -sweep.cell.past : sweep.cell.past;
  AwaitEarlierKernels();
  if (threadIdx.x < kMultipliers) {
    cutlass::arch::warpgroup_reg_alloc<kMultiplierRegisters>();
    RunMultipliers<G>(sweep, Units(layer.shape, partition, advance, 1), shared);  // The first step has no product.
  } else {
    cutlass::arch::warpgroup_reg_dealloc<kCellRegisters>();
    RunCells<G>(sweep, Units(layer.shape, partition, advance, 0), shared, partition.prefetch);
  }
}

constexpr int kMarkWarps = 8;

__global__ void __launch_bounds__(kMarkWarps* kWarp) MarkKernel(MatrixView<Bf16> matrix) {
  AwaitEarlierKernels();
  const int r = blockIdx.x * kMarkWarps + threadIdx.x / kWarp;
  // Loads reach past the last column to the end of a vector, so those places get zeros.
  for (int c = threadIdx.x % kWarp * kVector; r < matrix.rows && c < matrix.cols; c += kWarp * kVector) {
    *reinterpret_cast<uint4*>(&matrix(r, c)) = KeepFirst({~0U, ~0U, ~0U, ~0U}, matrix.cols - c);
  }
}

template <class Cell>
struct Variant {
  int tiles, slabs;
  std::size_t shared_bytes;
  void (*kernel)(ResidentLayer<Cell>, Partition);
};

template <class Pass, int Tiles, int Slabs>
constexpr Variant<typename Pass::Cell> kVariant{Tiles, Slabs, sizeof(typename Geometry<Pass, Tiles, Slabs>::Shared), ResidentKernel<Geometry<Pass, Tiles, Slabs>>};

constexpr int kMostSlabs = 8;

// The smallest kernel for that many cells, with the wanted number of tiles if there is one.
template <class Pass>
Variant<typename Pass::Cell> VariantFor(int cells, int tiles) {
  const auto first_fitting = [&](std::initializer_list<Variant<typename Pass::Cell>> variants) {
    return *std::ranges::find_if(variants, [&](const auto& v) { return v.slabs * kSlab >= cells && (v.tiles == tiles || v.slabs > 4); });
  };
  if constexpr (Pass::Cell::kGates == 1) {
    return first_fitting({kVariant<Pass, 1, 2>, kVariant<Pass, 2, 4>, kVariant<Pass, 2, kMostSlabs>});
  } else {
    return first_fitting({kVariant<Pass, 1, 1>, kVariant<Pass, 1, 2>, kVariant<Pass, 1, 3>, kVariant<Pass, 1, 4>, kVariant<Pass, 2, 2>,
                          kVariant<Pass, 2, 3>, kVariant<Pass, 2, 4>, kVariant<Pass, 1, 6>, kVariant<Pass, 1, kMostSlabs>});
  }
}

// A way to spread a layer over the GPU, at one block for each multiprocessor.
struct Spread {
  dim3 grid;
  Partition partition;
};

Spread SpreadWith(const GpuTraits& gpu, int tiles, int cells, int streams, int directions) {
  const int blocks = CeilDiv(cells, tiles * kTileCells), room = gpu.multiprocessors / blocks;
  const int at_once = std::min(directions, room);
  const int group_streams = std::max(CeilDiv(streams, room / at_once), std::min(streams, Tune("T_MINS", 4)));
  const int tile_streams = CeilDiv(group_streams, CeilDiv(group_streams, Tune("T_TS", kTileStreams)));
  return {dim3(blocks, CeilDiv(streams, group_streams), at_once), {group_streams, tile_streams, 0, Tune("T_PF", 4), 2}};
}

template <class Pass>
void LaunchResident(const Queue& queue, const ResidentLayer<typename Pass::Cell>& layer) {
  const int cells = layer.sweeps[0].cell.num_cells;
  const auto spread_with = [&](int tiles) { return SpreadWith(queue.gpu, tiles, cells, layer.shape.streams, layer.directions); };
  // Blocks of more cells make more groups, each with fewer streams to read.
  const bool wide = spread_with(1).partition.group_streams > kTileStreams;
  const auto variant = VariantFor<Pass>(cells, Tune(Pass::kForward ? "T_UF" : "T_UB", wide ? 2 : 1));
  auto [grid, partition] = spread_with(variant.tiles);
  for (; partition.first_direction < layer.directions; partition.first_direction += grid.z) {
    Launch(queue, {grid, kThreads, variant.shared_bytes, {1, 1, 1}, /*cooperative=*/Tune("T_COOP", 1) != 0}, variant.kernel, layer, partition);
  }
}

}  // namespace

bool FitsOnChip(const GpuTraits& gpu, int cells) {
  return gpu.capability == 90 && cells <= kMostSlabs * kSlab && CeilDiv(cells, kTileCells) <= gpu.multiprocessors;
}

void MarkUnwritten(const Queue& queue, MatrixView<Bf16> matrix) {
  Launch(queue, {static_cast<unsigned>(CeilDiv(matrix.rows, kMarkWarps)), kMarkWarps * kWarp}, MarkKernel, matrix);
}

template <class Cell>
void LaunchResidentForward(const Queue& queue, const ResidentLayer<Cell>& layer) {
  LaunchResident<ForwardPass<Cell>>(queue, layer);
}

template <class Cell>
void LaunchResidentBackward(const Queue& queue, const ResidentLayer<Cell>& layer) {
  LaunchResident<BackwardPass<Cell>>(queue, layer);
}

template void LaunchResidentForward(const Queue&, const ResidentLayer<LstmCell<Bf16>>&);
template void LaunchResidentForward(const Queue&, const ResidentLayer<SimpleCell<Bf16>>&);
template void LaunchResidentBackward(const Queue&, const ResidentLayer<LstmCell<Bf16>>&);
template void LaunchResidentBackward(const Queue&, const ResidentLayer<SimpleCell<Bf16>>&);

}  // namespace senone
