// cuBLAS has no epilogue for a sigmoid, its slope or an update, and is slow on odd sizes. So this puts our
// epilogues behind CUTLASS's tensor copies and warpgroup products.
//
// One warp streams tiles of the operands into a ring in shared memory. Warpgroups of 64 rows each multiply
// them, and leave their sums in shared memory. Eight more warps run the epilogue along its rows, while the
// others go on to the block's next tile. Products with few tiles split the inner dimension over a cluster of
// blocks, whose sums are added in a fixed order.
#include "cumatrix/cuda/fused/product.h"

#include <cutlass/arch/reg_reconfig.h>

#include <algorithm>

#include "cumatrix/cuda/fused/finish.cuh"
#include "cumatrix/cuda/fused/multiply.cuh"
#include "cumatrix/cuda/fused/tiling.h"

namespace senone {
namespace {

using namespace fused;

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

// The three products of training: dy' x, dy W and x W'.
template <class Epilogue>
bool LaunchIfSuited(const Queue& queue, const Product<Bf16, Epilogue>& product) {
  constexpr int kCopyAlignment = 16 / sizeof(Bf16);
  if (!product.a.view.IsAligned(kCopyAlignment) || !product.b.view.IsAligned(kCopyAlignment) ||
      !product.epilogue.IsAligned(kPack))
    return false;
  if constexpr (std::is_same_v<Epilogue, SgdStep>) {
    return LaunchIfOrdered<Major::MN, Major::MN>(queue, product);
  } else if constexpr (std::is_same_v<Epilogue, StoreThroughSlope<Bf16>>) {
    return LaunchIfOrdered<Major::K, Major::MN>(queue, product);
  } else {
    const bool plain = product.epilogue.IsLinear() && !product.epilogue.addend;
    if (plain && LibraryIsFaster(product.a.Rows(), product.b.Cols(), product.a.Cols())) return false;
    if constexpr (std::is_same_v<Epilogue, Store<float>>) {  // A gradient that is stored.
      if (LaunchIfOrdered<Major::MN, Major::MN>(queue, product)) return true;
    }
    return LaunchIfOrdered<Major::K, Major::MN>(queue, product) ||
           LaunchIfOrdered<Major::K, Major::K>(queue, product);
  }
}

}  // namespace

bool LaunchFusedProduct(const Queue& queue, const ProductOp& op) {
  if (queue.gpu.capability != 90) return false;
  return std::visit(
      [&]<class T, class Epilogue>(const Product<T, Epilogue>& product) {
        if constexpr (std::is_same_v<T, Bf16>) return LaunchIfSuited(queue, product);
        return false;
      },
      op);
}

}  // namespace senone
