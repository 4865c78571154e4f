// cuBLAS has no epilogue for a sigmoid, its slope or an update, and is slow on odd sizes. So this puts our
// epilogues behind CUTLASS's tensor copies and warpgroup products.
//
// One warp streams tiles of the operands into a ring in shared memory. Warpgroups of 64 rows each multiply
// them, and leave their sums in shared memory. Eight more warps run the epilogue along its rows, while the
// others go on to the block's next tile. Products with few tiles split the inner dimension over a cluster of
// blocks, whose sums are added in a fixed order.
#include <cooperative_groups.h>
#include <cutlass/arch/barrier.h>
#include <cutlass/arch/reg_reconfig.h>

#include <algorithm>
#include <cute/tensor.hpp>

#include "cumatrix/cuda/fused_product.h"
#include "cumatrix/cuda/signal.cuh"
#include "cumatrix/cuda/tiling.h"

namespace senone {
namespace {

using cute::_;
using cute::Int;
using Element = cutlass::bfloat16_t;
using Major = cute::GMMA::Major;  // Which index of an operand is contiguous: the inner one (K), or the other.

constexpr int kDepth = 64;  // Of one stage along the inner dimension: a 128-byte swizzled row.
constexpr int kMostStages = 12;
constexpr int kGroupRows = 64, kGroupThreads = 128, kFinishers = 256;
constexpr int kPack = 4;
constexpr int kSwizzleBytes = 1024;  // What the ring must be aligned to.

template <int Rows, int Cols>
struct Tiling {
  static constexpr int kRows = Rows, kCols = Cols;
  static constexpr int kMultipliers = Rows / kGroupRows * kGroupThreads;
  static constexpr int kWorkers = kMultipliers + kFinishers, kThreads = kWorkers + kGroupThreads;
  static constexpr int kStageBytes = (Rows + Cols) * kDepth * sizeof(Element);
  static constexpr int kSumBytes = Rows * Cols * sizeof(float);
  static constexpr int kBlocksPerMultiprocessor = Rows > kGroupRows ? 1 : 2;
  // The loading warpgroup gives up most of its registers to the finishers.
  static constexpr int kLoaderRegisters = 32, kFinisherRegisters = Rows > kGroupRows ? 128 : 80;

  // The exclusive or keeps a warp's stores in different banks.
  __device__ static int SumOffset(int row, int col) { return row * Cols + (col ^ row % 4 * 8); }
};

template <int Extent, Major Order>
using SwizzledAtom =
    std::conditional_t<Order == Major::K, cute::GMMA::Layout_K_SW128_Atom<Element>,
                       std::conditional_t<Extent % 64 == 0, cute::GMMA::Layout_MN_SW128_Atom<Element>,
                                          cute::GMMA::Layout_MN_SW64_Atom<Element>>>;

// (extent, kDepth, kMostStages) in shared memory, ordered so that a stage takes few copies.
template <int Extent, Major Order>
using RingLayout = decltype(cute::tile_to_shape(
    SwizzledAtom<Extent, Order>{}, cute::Shape<Int<Extent>, Int<kDepth>, Int<kMostStages>>{},
    std::conditional_t<Order == Major::K, cute::Step<cute::_1, cute::_2, cute::_3>,
                       cute::Step<cute::_2, cute::_1, cute::_3>>{}));

// The copy of one stage of an operand. Beyond the matrix's edges it gives zeros.
template <int Extent, Major Order>
auto MakeTileCopy(MatrixView<const Bf16> view) {
  const auto* data = reinterpret_cast<const Element*>(view.data);
  const auto whole = [&] {
    if constexpr (Order == Major::K) {
      return cute::make_tensor(data, cute::make_shape(view.rows, view.cols),
                               cute::make_stride(view.stride, Int<1>{}));
    } else {
      return cute::make_tensor(data, cute::make_shape(view.cols, view.rows),
                               cute::make_stride(Int<1>{}, view.stride));
    }
  }();
  return cute::make_tma_atom(cute::SM90_TMA_LOAD{}, whole, RingLayout<Extent, Order>{}(_, _, 0),
                             cute::Shape<Int<Extent>, Int<kDepth>>{});
}

// The grid is (blocks that share the tiles, 1, splits). With splits, a block has one tile.
struct Work {
  int rows, cols, inner;
  int tiles_down, tiles_across;
  int stages = 0;
  int sums_offset = 0;  // 0, in the ring's place, if a block has one tile.

  __device__ int Tiles() const { return tiles_down * tiles_across; }
  __device__ int FirstDepth() const { return CeilDiv(inner, kDepth) * blockIdx.z / gridDim.z; }
  __device__ int EndDepth() const { return CeilDiv(inner, kDepth) * (blockIdx.z + 1) / gridDim.z; }

  // Tiles go along the shorter side first, so that the larger operand is read from far memory once.
  __device__ int2 Place(int tile) const {
    return tiles_down < tiles_across ? int2{tile % tiles_down, tile / tiles_down}
                                     : int2{tile / tiles_across, tile % tiles_across};
  }
};

// The ring's barriers, and one role's place in it.
struct Ring {
  using Full = cutlass::arch::ClusterTransactionBarrier;
  using Empty = cutlass::arch::ClusterBarrier;

  std::uint64_t *full, *empty;
  int stages;
  int stage = 0, parity = 0;

  __device__ void Advance() {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
};

// A tile's sums, on their way from the multipliers to the finishers.
struct Sums {
  float* values;
  Signal&
      free;  // The multipliers send it too, as the sums may take the place of a ring that others still read.
  Signal& ready;
};

// Every thread of a split product passes both of these: one before the sums are read, and one before they
// vanish.
__device__ __forceinline__ void SyncCluster() {
  __syncwarp();
  cooperative_groups::this_cluster().sync();
}

__device__ __forceinline__ void LeaveCluster() {
  __syncwarp();
  cute::cluster_arrive_relaxed();
  cute::cluster_wait();
}

template <class Tile, class CopyA, class CopyB, class RingA, class RingB>
__device__ __forceinline__ void LoadTiles(const Work& work, Ring ring, const CopyA& copy_a,
                                          const CopyB& copy_b, const RingA& ring_a, const RingB& ring_b) {
  const auto partition = [&](const auto& copy, auto extent, int size, int place, const auto& stages) {
    const auto tiles = cute::local_tile(copy.get_tma_tensor(cute::make_shape(size, work.inner)),
                                        cute::make_shape(extent, Int<kDepth>{}), cute::make_coord(place, _));
    return cute::tma_partition(copy, Int<0>{}, cute::Layout<cute::_1>{}, cute::group_modes<0, 2>(stages),
                               cute::group_modes<0, 2>(tiles));
  };
  for (int tile = blockIdx.x; tile < work.Tiles(); tile += gridDim.x) {
    const int2 place = work.Place(tile);
    auto [from_a, to_a] = partition(copy_a, Int<Tile::kRows>{}, work.rows, place.x, ring_a);
    auto [from_b, to_b] = partition(copy_b, Int<Tile::kCols>{}, work.cols, place.y, ring_b);
    if (tile == blockIdx.x) AwaitEarlierKernels();
    for (int depth = work.FirstDepth(); depth < work.EndDepth(); ++depth, ring.Advance()) {
      Ring::Empty::wait(&ring.empty[ring.stage], ring.parity ^ 1);  // In the first round this passes at once.
      Ring::Full::arrive_and_expect_tx(&ring.full[ring.stage], Tile::kStageBytes);
      cute::copy(copy_a.with(ring.full[ring.stage]), from_a(_, depth), to_a(_, ring.stage));
      cute::copy(copy_b.with(ring.full[ring.stage]), from_b(_, depth), to_b(_, ring.stage));
    }
  }
}

template <class Tile, Major OrderA, Major OrderB, class RingA, class RingB>
__device__ __forceinline__ void MultiplyTiles(const Work& work, Ring ring, const RingA& ring_a,
                                              const RingB& ring_b, Sums sums) {
  using Atom =
      decltype(cute::GMMA::ss_op_selector<Element, Element, float,
                                          cute::Shape<Int<kGroupRows>, Int<Tile::kCols>, Int<kDepth>>, OrderA,
                                          OrderB>());
  const auto product = cute::make_tiled_mma(
      Atom{}, cute::Layout<cute::Shape<Int<Tile::kRows / kGroupRows>, cute::_1, cute::_1>>{});
  const auto group =
      product.get_slice(__shfl_sync(kAllLanes, threadIdx.x / kGroupThreads, 0) * kGroupThreads);
  const auto a = group.make_fragment_A(group.partition_A(ring_a));
  const auto b = group.make_fragment_B(group.partition_B(ring_b));
  auto accumulator = cute::partition_fragment_C(product, cute::Shape<Int<Tile::kRows>, Int<Tile::kCols>>{});
  const int lane = threadIdx.x % kWarp, first_depth = work.FirstDepth(), end_depth = work.EndDepth();

  for (int tile = blockIdx.x, turn = 0; tile < work.Tiles(); tile += gridDim.x, ++turn) {
    cute::clear(accumulator);
    int before = -1;
    for (int depth = first_depth; depth < end_depth; ++depth, ring.Advance()) {
      Ring::Full::wait(&ring.full[ring.stage], ring.parity);
      cute::warpgroup_fence_operand(accumulator);
      cute::warpgroup_arrive();
      cute::gemm(product, a(_, _, _, ring.stage), b(_, _, _, ring.stage), accumulator);
      cute::warpgroup_commit_batch();
      cute::warpgroup_wait<1>();  // The stage before has been read.
      cute::warpgroup_fence_operand(accumulator);
      if (before >= 0 && lane == 0) Ring::Empty::arrive(&ring.empty[before]);
      before = ring.stage;
    }
    cute::warpgroup_wait<0>();
    cute::warpgroup_fence_operand(accumulator);
    if (lane == 0) Ring::Empty::arrive(&ring.empty[before]);

    sums.free.Send();
    sums.free.Await(turn);
    // A warp has 16 rows. Its accumulators go in pairs: 8 rows further down, then 8 columns further on.
#pragma unroll
    for (int i = 0; i < cute::size(accumulator); i += 2) {
      const int row = threadIdx.x / kWarp * 16 + i / 2 % 2 * 8 + lane / 4, col = i / 4 * 8 + lane % 4 * 2;
      StorePack<2>(sums.values + Tile::SumOffset(row, col), {{accumulator(i), accumulator(i + 1)}});
    }
    sums.ready.Send();
  }
}

// The sums of all splits, at several places.
template <int N, int Count>
__device__ __forceinline__ void LoadTotals(float* sums, const int (&offsets)[Count],
                                           Pack<float, N> (&totals)[Count]) {
  if (gridDim.z == 1) {
    for (int i = 0; i < Count; ++i) totals[i] = LoadPack<N>(sums + offsets[i]);
    return;
  }
  for (auto& total : totals) total = {};
#pragma unroll 1
  for (unsigned rank = 0; rank < gridDim.z; ++rank) {
    const float* theirs = cooperative_groups::this_cluster().map_shared_rank(sums, rank);
    for (int i = 0; i < Count; ++i) {
      if (i > 0 && offsets[i] == offsets[i - 1]) break;  // The rest lie past the block's share.
      const Pack<float, N> part = LoadPack<N>(theirs + offsets[i]);
      for (int j = 0; j < N; ++j) totals[i][j] += part[j];
    }
  }
}

// The part of a tile that a block finishes: of a split tile, each takes some of the rows.
template <class Tile>
struct Share {
  __device__ Share(const Work& work, int tile)
      : first_row(work.Place(tile).x * Tile::kRows),
        first_col(work.Place(tile).y * Tile::kCols),
        begin(Tile::kRows / gridDim.z * blockIdx.z),
        end(min(begin + static_cast<int>(Tile::kRows / gridDim.z), work.rows - first_row)) {}

  int first_row, first_col;
  int begin, end;  // Rows within the tile.
};

// A thread keeps to one pack of columns, and takes a few rows in each round. The next round's loads are in
// flight meanwhile, and the first round's during the product. Loads stay inside the matrix by repeating its
// last row.
template <int MostInFlight, class Tile, class Epilogue>
__device__ __forceinline__ void FinishPacks(const Work& work, const Epilogue& epilogue, Sums sums, int turn,
                                            Share<Tile> share, int thread) {
  constexpr int kAcross = Tile::kCols / kPack, kDown = kFinishers / kAcross;
  constexpr int kInFlight = std::min(Tile::kRows / kDown, MostInFlight), kRoundRows = kInFlight * kDown;
  const int across = thread % kAcross * kPack, c = share.first_col + across;
  const bool whole = c + kPack <= work.cols;
  const int end = whole ? share.end : 0;
  typename Epilogue::template Fetched<kPack> fetched[kInFlight];
  const auto fetch = [&](int row) {
    return epilogue.template Fetch<kPack>(share.first_row + min(row, share.end - 1), whole ? c : 0);
  };
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) fetched[i] = fetch(share.begin + thread / kAcross + i * kDown);
  sums.ready.Await(turn);
  if (gridDim.z > 1) SyncCluster();
#pragma unroll 1
  for (int first = share.begin + thread / kAcross; first < end; first += kRoundRows) {
    int offsets[kInFlight];
    for (int i = 0; i < kInFlight; ++i) offsets[i] = Tile::SumOffset(min(first + i * kDown, end - 1), across);
    Pack<float, kPack> totals[kInFlight];
    LoadTotals(sums.values, offsets, totals);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * kDown < end)
        epilogue.Finish(share.first_row + first + i * kDown, c, totals[i], fetched[i]);
      if (Tile::kRows > kRoundRows) fetched[i] = fetch(first + kRoundRows + i * kDown);
    }
    if (Tile::kRows == kRoundRows) break;
  }
}

// Up to three columns at the matrix's edge make no pack. A thread takes each element.
template <class Tile, class Epilogue>
__device__ __forceinline__ void FinishEdge(const Work& work, const Epilogue& epilogue, float* sums,
                                           Share<Tile> share, int thread) {
  const int ragged = work.cols % kPack, edge = work.cols - ragged - share.first_col;
  if (ragged == 0 || edge >= Tile::kCols) return;
#pragma unroll 1
  for (int element = share.begin * ragged + thread; element < share.end * ragged; element += kFinishers) {
    const int row = element / ragged, col = edge + element % ragged;
    Pack<float, 1> total[1];
    LoadTotals(sums, {Tile::SumOffset(row, col)}, total);
    Deliver(epilogue, share.first_row + row, share.first_col + col, total[0][0]);
  }
}

template <class Tile, class Epilogue>
__device__ __forceinline__ void FinishTiles(const Work& work, Epilogue epilogue, Sums sums) {
  const int thread = threadIdx.x - Tile::kMultipliers;
  AwaitEarlierKernels();
  Prepare(epilogue);
  for (int tile = blockIdx.x, turn = 0; tile < work.Tiles(); tile += gridDim.x, ++turn) {
    sums.free.Send();
    const Share<Tile> share(work, tile);
    epilogue.Specialize([&](const Epilogue& known) {
      if constexpr (std::is_same_v<Epilogue, SgdStep> && Tile::kRows > kGroupRows) {
        // An update waits on far memory, and without momentum it has the registers for more loads.
        if (!known.velocity && known.l1 == 0 && known.clip == 0)
          return FinishPacks<8>(work, known, sums, turn, share, thread);
      }
      FinishPacks<4>(work, known, sums, turn, share, thread);
    });
    FinishEdge(work, epilogue, sums.values, share, thread);
  }
}

template <class Tile, Major OrderA, Major OrderB, class CopyA, class CopyB, class Epilogue>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocksPerMultiprocessor)
    FusedProductKernel(const __grid_constant__ CopyA copy_a, const __grid_constant__ CopyB copy_b, Work work,
                       Epilogue epilogue) {
  extern __shared__ std::byte shared[];
  __shared__ std::uint64_t full[kMostStages], empty[kMostStages];
  __shared__ Signal sums_free, sums_ready;
  std::byte* const aligned = shared + (-__cvta_generic_to_shared(shared) & (kSwizzleBytes - 1));
  auto* const stages = reinterpret_cast<Element*>(aligned);
  const Sums sums{reinterpret_cast<float*>(aligned + work.sums_offset), sums_free, sums_ready};
  const auto ring_a = cute::make_tensor(cute::make_smem_ptr(stages), RingLayout<Tile::kRows, OrderA>{});
  const auto ring_b = cute::make_tensor(cute::make_smem_ptr(stages + work.stages * Tile::kRows * kDepth),
                                        RingLayout<Tile::kCols, OrderB>{});
  const Ring ring{full, empty, work.stages};

  if (threadIdx.x == Tile::kWorkers) {
    cute::prefetch_tma_descriptor(copy_a.get_tma_descriptor());
    cute::prefetch_tma_descriptor(copy_b.get_tma_descriptor());
    sums_free.Initialize(Tile::kWorkers);
    sums_ready.Initialize(Tile::kMultipliers);
  }
  if (threadIdx.x < work.stages) {
    Ring::Full::init(&full[threadIdx.x], 1);
    Ring::Empty::init(&empty[threadIdx.x], Tile::kMultipliers / kWarp);
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();

  const int first_of_warp = __shfl_sync(kAllLanes, threadIdx.x, 0);
  if (first_of_warp < Tile::kMultipliers) {
    MultiplyTiles<Tile, OrderA, OrderB>(work, ring, ring_a, ring_b, sums);
    if (gridDim.z > 1) SyncCluster(), LeaveCluster();
  } else if (first_of_warp < Tile::kWorkers) {
    cutlass::arch::warpgroup_reg_alloc<Tile::kFinisherRegisters>();
    FinishTiles<Tile>(work, epilogue, sums);
    if (gridDim.z > 1) LeaveCluster();
  } else {
    cutlass::arch::warpgroup_reg_dealloc<Tile::kLoaderRegisters>();
    if (threadIdx.x == Tile::kWorkers) LoadTiles<Tile>(work, ring, copy_a, copy_b, ring_a, ring_b);
    if (gridDim.z > 1) SyncCluster(), LeaveCluster();
  }
}

template <class Tile, Major OrderA, Major OrderB, class Epilogue>
void LaunchTiled(const Queue& queue, const Product<Bf16, Epilogue>& product, int splits) {
  Work work{product.a.Rows(), product.b.Cols(), product.a.Cols(), CeilDiv(product.a.Rows(), Tile::kRows),
            CeilDiv(product.b.Cols(), Tile::kCols)};
  const int tiles = work.tiles_down * work.tiles_across;
  const int resident = queue.gpu.multiprocessors * Tile::kBlocksPerMultiprocessor;
  const int tiles_per_block = splits > 1 ? 1 : CeilDiv(tiles, resident);

  constexpr int kOverheadBytes = kSwizzleBytes + 256 + (Tile::kBlocksPerMultiprocessor - 1) * 1024;
  const int own_sum_bytes = tiles_per_block > 1 ? Tile::kSumBytes : 0;
  const int room = queue.gpu.shared_bytes / Tile::kBlocksPerMultiprocessor - kOverheadBytes - own_sum_bytes;
  work.stages = Clamp(tiles_per_block * CeilDiv(work.inner, kDepth * splits), 2,
                      std::min(room / Tile::kStageBytes, kMostStages));
  work.sums_offset = own_sum_bytes > 0 ? work.stages * Tile::kStageBytes : 0;
  const std::size_t shared_bytes =
      std::max(work.stages * Tile::kStageBytes + own_sum_bytes, Tile::kSumBytes) + kSwizzleBytes;
  auto copy_a = MakeTileCopy<Tile::kRows, OrderA>(product.a.view);
  auto copy_b = MakeTileCopy<Tile::kCols, OrderB>(product.b.view);
  Launch(queue,
         {dim3(CeilDiv(tiles, tiles_per_block), 1, splits), Tile::kThreads, shared_bytes, dim3(1, 1, splits)},
         FusedProductKernel<Tile, OrderA, OrderB, decltype(copy_a), decltype(copy_b), Epilogue>, copy_a,
         copy_b, work, product.epilogue);
}

template <Major OrderA, Major OrderB, class Epilogue>
bool LaunchIfOrdered(const Queue& queue, const Product<Bf16, Epilogue>& product) {
  if (product.a.transposed != (OrderA == Major::MN) || product.b.transposed != (OrderB == Major::K))
    return false;
  const auto [size, splits] = ChooseTiling(queue.gpu, product.a.Rows(), product.b.Cols(), product.a.Cols(),
                                           std::is_same_v<Epilogue, SgdStep>);
  if (size == TileSize::k64x32) LaunchTiled<Tiling<64, 32>, OrderA, OrderB>(queue, product, splits);
  if (size == TileSize::k64x64) LaunchTiled<Tiling<64, 64>, OrderA, OrderB>(queue, product, splits);
  if (size == TileSize::k128x128) LaunchTiled<Tiling<128, 128>, OrderA, OrderB>(queue, product, splits);
  return true;
}

}  // namespace

bool LaunchFusedProduct(const Queue& queue, const ProductOp& op) {
  if (queue.gpu.capability != 90) return false;
  return std::visit(
      [&]<class T, class Epilogue>(const Product<T, Epilogue>& product) {
        if constexpr (std::is_same_v<T, Bf16>) {
          constexpr int kCopyAlignment = 16 / sizeof(Bf16);
          if (!product.a.view.IsAligned(kCopyAlignment) || !product.b.view.IsAligned(kCopyAlignment) ||
              !product.epilogue.IsAligned(kPack))
            return false;
          // The three products of training: dy' x, dy W and x W'.
          if constexpr (std::is_same_v<Epilogue, SgdStep>) {
            return LaunchIfOrdered<Major::MN, Major::MN>(queue, product);
          } else if constexpr (std::is_same_v<Epilogue, StoreThroughSlope<Bf16>>) {
            return LaunchIfOrdered<Major::K, Major::MN>(queue, product);
          } else {
            const bool plain = product.epilogue.IsLinear() && !product.epilogue.addend;
            if (plain && LibraryIsFaster(product.a.Rows(), product.b.Cols(), product.a.Cols())) return false;
            return LaunchIfOrdered<Major::K, Major::MN>(queue, product) ||
                   LaunchIfOrdered<Major::K, Major::K>(queue, product);
          }
        }
        return false;
      },
      op);
}

}  // namespace senone
