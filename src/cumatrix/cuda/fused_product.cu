// cuBLAS has no epilogue for a sigmoid, its slope or an update, so this puts ours behind CUTLASS's tensor
// copies and warpgroup products.
//
// One warp streams tiles of the operands into a ring in shared memory, and warpgroups of 64 rows each multiply
// them. Products with few tiles split the inner dimension over a cluster of blocks. The sums then pass through
// shared memory, where the cluster adds them up in a fixed order and the epilogue gets them along rows.
#include <cooperative_groups.h>
#include <cutlass/arch/barrier.h>

#include <algorithm>
#include <cute/tensor.hpp>

#include "cumatrix/cuda/fused_product.h"
#include "cumatrix/cuda/launch.cuh"

namespace senone {
namespace {

using cute::_;
using cute::Int;
using Element = cutlass::bfloat16_t;
using Major = cute::GMMA::Major;  // Which index of an operand is contiguous: the inner one (K), or the other.

constexpr int kDepth = 64;  // Of one stage along the inner dimension: a 128-byte swizzled row.
constexpr int kMostStages = 8;
constexpr int kGroupRows = 64, kGroupThreads = 128;
constexpr int kPack = 4;
constexpr int kSwizzleBytes = 1024;  // What the ring must be aligned to.

template <int Rows, int Cols>
struct Tiling {
  static constexpr int kRows = Rows, kCols = Cols;
  static constexpr int kWorkers = Rows / kGroupRows * kGroupThreads;
  static constexpr int kThreads = kWorkers + kWarp;
  static constexpr int kStageBytes = (Rows + Cols) * kDepth * sizeof(Element);
  static constexpr int kSumStride = Cols + 8;  // Keeps a warp's stores in different banks.
  static constexpr int kSumBytes = Rows * kSumStride * sizeof(float);
  static constexpr int kBlocksPerMultiprocessor = Cols > 128 ? 1 : 2;
};

// (extent, kDepth, kMostStages) in shared memory, ordered so that one copy fills 64 x 64 elements or more.
template <int Extent, Major Order>
using RingLayout = decltype(cute::tile_to_shape(
    std::conditional_t<Order == Major::K, cute::GMMA::Layout_K_SW128_Atom<Element>, cute::GMMA::Layout_MN_SW128_Atom<Element>>{},
    cute::Shape<Int<Extent>, Int<kDepth>, Int<kMostStages>>{},
    std::conditional_t<Order == Major::K, cute::Step<cute::_1, cute::_2, cute::_3>, cute::Step<cute::_2, cute::_1, cute::_3>>{}));

// The copy of one stage of an operand. Beyond the matrix's edges it gives zeros.
template <int Extent, Major Order>
auto MakeTileCopy(MatrixView<const Bf16> view) {
  const auto* data = reinterpret_cast<const Element*>(view.data);
  const auto whole = [&] {
    if constexpr (Order == Major::K) {
      return cute::make_tensor(data, cute::make_shape(view.rows, view.cols), cute::make_stride(view.stride, Int<1>{}));
    } else {
      return cute::make_tensor(data, cute::make_shape(view.cols, view.rows), cute::make_stride(Int<1>{}, view.stride));
    }
  }();
  return cute::make_tma_atom(cute::SM90_TMA_LOAD{}, whole, RingLayout<Extent, Order>{}(_, _, 0),
                             cute::Shape<Int<Extent>, Int<kDepth>>{});
}

struct Extents {
  int rows, cols, inner;
  int stages;
};

// A place in the ring, and the parity of its barriers' present round.
struct RingPosition {
  int stage = 0;
  int parity = 0;

  __device__ void Advance(int stages) {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
};

// Runs the epilogue over this block's share of the tile's rows.
template <class Tile, class Epilogue>
__device__ __forceinline__ void FinishTile(Epilogue epilogue, float* sums, int first_row, int first_col, Extents extents) {
  constexpr int kAcross = Tile::kCols / kPack, kDown = Tile::kWorkers / kAcross;
  constexpr int kInFlight = 4;
  const int splits = gridDim.z, share = Tile::kRows / splits;
  const int begin = blockIdx.z * share, end = min(begin + share, extents.rows - first_row);
  const int across = threadIdx.x % kAcross * kPack, c = first_col + across;
  const auto total = [&](int down) {
    float* mine = sums + down * Tile::kSumStride + across;
    if (splits == 1) return LoadPack<kPack>(mine);
    Pack<float, kPack> all{};
#pragma unroll 4
    for (int rank = 0; rank < splits; ++rank) {
      const auto part = LoadPack<kPack>(cooperative_groups::this_cluster().map_shared_rank(mine, rank));
      for (int i = 0; i < kPack; ++i) all[i] += part[i];
    }
    return all;
  };

  Prepare(epilogue);
  if (c + kPack <= extents.cols) {
    for (int first = begin + threadIdx.x / kAcross; first < end; first += kInFlight * kDown) {
      typename Epilogue::template Fetched<kPack> fetched[kInFlight];
      Pack<float, kPack> totals[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i * kDown < end) fetched[i] = epilogue.template Fetch<kPack>(first_row + first + i * kDown, c);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i * kDown < end) totals[i] = total(first + i * kDown);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i * kDown < end) epilogue.Finish(first_row + first + i * kDown, c, totals[i], fetched[i]);
      }
    }
  }
  // Up to three columns at the matrix's edge make no pack. A thread takes each element.
  const int ragged = extents.cols % kPack, edge = extents.cols - ragged - first_col;
  if (ragged == 0 || edge >= Tile::kCols) return;
  for (int element = begin * ragged + threadIdx.x; element < end * ragged; element += Tile::kWorkers) {
    const int down = element / ragged, col = edge + element % ragged;
    float* mine = sums + down * Tile::kSumStride + col;
    float sum = splits == 1 ? *mine : 0;
    for (int rank = 0; splits > 1 && rank < splits; ++rank) sum += *cooperative_groups::this_cluster().map_shared_rank(mine, rank);
    Deliver(epilogue, first_row + down, first_col + col, sum);
  }
}

// An update reads its weights from far memory; they can be on their way to the cache during the product.
template <class Tile, class Epilogue>
__device__ __forceinline__ void PrefetchForEpilogue(const Epilogue& epilogue, int first_row, int first_col, Extents extents) {
  if constexpr (std::is_same_v<Epilogue, SgdStep>) {
    const int bytes = min(Tile::kCols, extents.cols - first_col) / kPack * kPack * sizeof(float);
    const int share = Tile::kRows / gridDim.z, r = first_row + blockIdx.z * share + threadIdx.x;
    if (threadIdx.x >= share || r >= extents.rows || bytes == 0) return;
    for (const MatrixView<float>& matrix : {epilogue.weights, epilogue.velocity}) {
      if (matrix) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(&matrix(r, first_col)), "r"(bytes));
    }
  }
}

template <class Tile, Major OrderA, Major OrderB, class CopyA, class CopyB, class Epilogue>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocksPerMultiprocessor)
    FusedProductKernel(const __grid_constant__ CopyA copy_a, const __grid_constant__ CopyB copy_b, Extents extents, Epilogue epilogue) {
  using FullBarrier = cutlass::arch::ClusterTransactionBarrier;
  using EmptyBarrier = cutlass::arch::ClusterBarrier;
  extern __shared__ std::byte shared[];
  __shared__ std::uint64_t full[kMostStages], empty[kMostStages];
  auto* ring = reinterpret_cast<Element*>(shared + (-__cvta_generic_to_shared(shared) & (kSwizzleBytes - 1)));
  auto* sums = reinterpret_cast<float*>(ring);
  const auto ring_a = cute::make_tensor(cute::make_smem_ptr(ring), RingLayout<Tile::kRows, OrderA>{});
  const auto ring_b = cute::make_tensor(cute::make_smem_ptr(ring + extents.stages * Tile::kRows * kDepth), RingLayout<Tile::kCols, OrderB>{});

  const int first_row = blockIdx.x * Tile::kRows, first_col = blockIdx.y * Tile::kCols;
  const int depths = CeilDiv(extents.inner, kDepth);
  const int first_depth = depths * blockIdx.z / gridDim.z, end_depth = depths * (blockIdx.z + 1) / gridDim.z;
  const bool is_worker = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0) < Tile::kWorkers / kWarp;

  if (threadIdx.x == Tile::kWorkers) {
    cute::prefetch_tma_descriptor(copy_a.get_tma_descriptor());
    cute::prefetch_tma_descriptor(copy_b.get_tma_descriptor());
    for (int stage = 0; stage < extents.stages; ++stage) {
      FullBarrier::init(&full[stage], 1);
      EmptyBarrier::init(&empty[stage], Tile::kWorkers / kWarp);
    }
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();
  AwaitEarlierKernels();

  if (is_worker) {
    PrefetchForEpilogue<Tile>(epilogue, first_row, first_col, extents);
    using Atom = decltype(cute::GMMA::ss_op_selector<Element, Element, float, cute::Shape<Int<kGroupRows>, Int<Tile::kCols>, Int<kDepth>>, OrderA, OrderB>());
    const auto product = cute::make_tiled_mma(Atom{}, cute::Layout<cute::Shape<Int<Tile::kRows / kGroupRows>, cute::_1, cute::_1>>{});
    const auto group = product.get_slice(__shfl_sync(kAllLanes, threadIdx.x / kGroupThreads, 0) * kGroupThreads);
    const auto a = group.make_fragment_A(group.partition_A(ring_a));
    const auto b = group.make_fragment_B(group.partition_B(ring_b));
    auto accumulator = cute::partition_fragment_C(product, cute::Shape<Int<Tile::kRows>, Int<Tile::kCols>>{});
    cute::clear(accumulator);

    RingPosition now, before;
    for (int depth = first_depth; depth < end_depth; ++depth, now.Advance(extents.stages)) {
      FullBarrier::wait(&full[now.stage], now.parity);
      cute::warpgroup_fence_operand(accumulator);
      cute::warpgroup_arrive();
      cute::gemm(product, a(_, _, _, now.stage), b(_, _, _, now.stage), accumulator);
      cute::warpgroup_commit_batch();
      cute::warpgroup_wait<1>();  // The stage before has been read.
      cute::warpgroup_fence_operand(accumulator);
      if (depth > first_depth && threadIdx.x % kWarp == 0) EmptyBarrier::arrive(&empty[before.stage]);
      before = now;
    }
    cute::warpgroup_wait<0>();
    cute::warpgroup_fence_operand(accumulator);

    cutlass::arch::NamedBarrier::sync(Tile::kWorkers, 0);  // The sums take the ring's place.
    const auto tile = cute::make_tensor(cute::make_smem_ptr(sums), cute::Layout<cute::Shape<Int<Tile::kRows>, Int<Tile::kCols>>, cute::Stride<Int<Tile::kSumStride>, cute::_1>>{});
    cute::copy(cute::AutoVectorizingCopyWithAssumedAlignment<64>{}, accumulator, product.get_slice(threadIdx.x).partition_C(tile));
  } else if (threadIdx.x == Tile::kWorkers) {
    const auto partition = [&](const auto& copy, auto extent, int size, int block, const auto& stages) {
      const auto tiles = cute::local_tile(copy.get_tma_tensor(cute::make_shape(size, extents.inner)),
                                          cute::make_shape(extent, Int<kDepth>{}), cute::make_coord(block, _));
      return cute::tma_partition(copy, Int<0>{}, cute::Layout<cute::_1>{}, cute::group_modes<0, 2>(stages), cute::group_modes<0, 2>(tiles));
    };
    auto [from_a, to_a] = partition(copy_a, Int<Tile::kRows>{}, extents.rows, blockIdx.x, ring_a);
    auto [from_b, to_b] = partition(copy_b, Int<Tile::kCols>{}, extents.cols, blockIdx.y, ring_b);
    RingPosition now;
    for (int depth = first_depth; depth < end_depth; ++depth, now.Advance(extents.stages)) {
      if (depth - first_depth >= extents.stages) EmptyBarrier::wait(&empty[now.stage], now.parity ^ 1);
      FullBarrier::arrive_and_expect_tx(&full[now.stage], Tile::kStageBytes);
      cute::copy(copy_a.with(full[now.stage]), from_a(_, depth), to_a(_, now.stage));
      cute::copy(copy_b.with(full[now.stage]), from_b(_, depth), to_b(_, now.stage));
    }
  }

  __syncwarp();
  if (gridDim.z > 1) {
    cooperative_groups::this_cluster().sync();
  } else {
    __syncthreads();
  }
  if (is_worker) FinishTile<Tile>(epilogue, sums, first_row, first_col, extents);
  if (gridDim.z > 1) {  // A block's memory must outlast its peers' reads.
    __syncwarp();
    cute::cluster_arrive_relaxed();
    cute::cluster_wait();
  }
}

template <class Tile, Major OrderA, Major OrderB, class Epilogue>
void LaunchTiled(const Queue& queue, const Product<Bf16, Epilogue>& product, unsigned splits) {
  Extents extents{product.a.Rows(), product.b.Cols(), product.a.Cols(), 0};
  const dim3 grid(CeilDiv(extents.rows, Tile::kRows), CeilDiv(extents.cols, Tile::kCols), splits);
  // Room for a second block, of this kernel or of the next, is worth more than a longer ring.
  constexpr int kOverheadBytes = kSwizzleBytes + 2048;
  int blocks = Tile::kBlocksPerMultiprocessor;
  if (Tune("T_DEEP", 0) && grid.x * grid.y * grid.z <= queue.gpu.multiprocessors) blocks = 1;  // TUNE
  const int room = queue.gpu.shared_bytes / blocks - kOverheadBytes;
  extents.stages = Clamp(CeilDiv<int>(extents.inner, kDepth * splits), 2, std::min(room / Tile::kStageBytes, kMostStages));
  const std::size_t shared_bytes = std::max(extents.stages * Tile::kStageBytes, Tile::kSumBytes) + kSwizzleBytes;
  auto copy_a = MakeTileCopy<Tile::kRows, OrderA>(product.a.view);
  auto copy_b = MakeTileCopy<Tile::kCols, OrderB>(product.b.view);
  Launch(queue, {grid, Tile::kThreads, shared_bytes, {1, 1, splits}},
         FusedProductKernel<Tile, OrderA, OrderB, decltype(copy_a), decltype(copy_b), Epilogue>, copy_a, copy_b, extents, product.epilogue);
}

template <Major OrderA, Major OrderB, class Epilogue>
bool LaunchIfOrdered(const Queue& queue, const Product<Bf16, Epilogue>& product) {
  if (product.a.transposed != (OrderA == Major::MN) || product.b.transposed != (OrderB == Major::K)) return false;
  const int rows = product.a.Rows(), cols = product.b.Cols(), depths = CeilDiv(product.a.Cols(), kDepth);
  const auto tiles = [&](int tile_rows, int tile_cols) { return std::int64_t{CeilDiv(rows, tile_rows)} * CeilDiv(cols, tile_cols); };
  const auto splits_for = [&](std::int64_t count, int fewest_depths) {
    unsigned splits = 1;
    while (splits < 8 && 2 * splits * count <= queue.gpu.multiprocessors && depths >= 2 * splits * fewest_depths) splits *= 2;
    return splits;
  };
  int tile = 0;
  unsigned splits = splits_for(tiles(64, 64), 4);
  if (tiles(128, 128) * splits_for(tiles(128, 128), 8) > queue.gpu.multiprocessors / 2) tile = 2, splits = splits_for(tiles(128, 128), 8);
  if (Tune("T_TILE", -1) >= 0) tile = Tune("T_TILE", 0), splits = Tune("T_SPLIT", 1);
  if (tile == 0) LaunchTiled<Tiling<64, 64>, OrderA, OrderB>(queue, product, splits);
  if (tile == 1) LaunchTiled<Tiling<128, 64>, OrderA, OrderB>(queue, product, splits);
  if (tile == 2) LaunchTiled<Tiling<128, 128>, OrderA, OrderB>(queue, product, splits);
  if (tile == 3) LaunchTiled<Tiling<128, 256>, OrderA, OrderB>(queue, product, splits);
  return true;
}

}  // namespace

bool LaunchFusedProduct(const Queue& queue, const ProductOp& op) {
  if (queue.gpu.capability != 90 || Tune("T_CUBLAS", 0)) return false;
  return std::visit(
      [&]<class T, class Epilogue>(const Product<T, Epilogue>& product) {
        if constexpr (std::is_same_v<T, Bf16>) {
          constexpr int kCopyAlignment = 16 / sizeof(Bf16), kMostCols = 65535 * 64;
          if (!product.a.view.IsAligned(kCopyAlignment) || !product.b.view.IsAligned(kCopyAlignment) ||
              !product.epilogue.IsAligned(kPack) || product.b.Cols() > kMostCols) {
            return false;
          }
          // The three products of training: dy' x, dy W and x W'.
          if constexpr (std::is_same_v<Epilogue, SgdStep>) {
            return LaunchIfOrdered<Major::MN, Major::MN>(queue, product);
          } else if constexpr (std::is_same_v<Epilogue, StoreThroughSlope<Bf16>>) {
            return LaunchIfOrdered<Major::K, Major::MN>(queue, product);
          } else {
            if (product.epilogue.IsLinear() && 2e-9 * product.a.Rows() * product.a.Cols() * product.b.Cols() > Tune("T_BIG", 4)) return false;
            return LaunchIfOrdered<Major::K, Major::MN>(queue, product) || LaunchIfOrdered<Major::K, Major::K>(queue, product);
          }
        }
        return false;
      },
      op);
}

}  // namespace senone
