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

template <class Tile, Major OrderA, Major OrderB, class AllJobs>
__global__ void __launch_bounds__(Tile::kThreads, Tile::kBlocksPerMultiprocessor)
    FusedProductKernel(const __grid_constant__ AllJobs jobs) {
  extern __shared__ std::byte shared[];
  __shared__ std::uint64_t full[kMostStages], empty[kMostStages];
  __shared__ Signal sums_free, sums_ready;
  constexpr bool kWithBias = AllJobs::kWithBias;
  __shared__ float row_sums[kWithBias ? Tile::kRows : 1];
  __shared__ __align__(128) std::uint32_t ones[kWithBias ? kOnesWords : 1];
  std::byte* const aligned = shared + (-__cvta_generic_to_shared(shared) & (kSwizzleBytes - 1));
  auto* const stages = reinterpret_cast<Element*>(aligned);
  const Sums sums{reinterpret_cast<float*>(aligned + jobs.sums_offset), sums_free, sums_ready, row_sums};
  const auto ring_a = cute::make_tensor(cute::make_smem_ptr(stages), RingLayout<Tile::kRows, OrderA>{});
  const auto ring_b = cute::make_tensor(cute::make_smem_ptr(stages + jobs.stages * Tile::kRows * kDepth),
                                        RingLayout<Tile::kCols, OrderB>{});
  const Ring ring{full, empty, jobs.stages};

  if (threadIdx.x == Tile::kWorkers) {
    cute::prefetch_tma_descriptor(jobs.jobs[0].copy_a.get_tma_descriptor());
    cute::prefetch_tma_descriptor(jobs.jobs[0].copy_b.get_tma_descriptor());
    sums_free.Initialize(Tile::kWorkers);
    sums_ready.Initialize(Tile::kMultipliers);
  }
  if (threadIdx.x < jobs.stages) {
    Ring::Full::init(&full[threadIdx.x], 1);
    Ring::Empty::init(&empty[threadIdx.x], Tile::kMultipliers / kWarp);
    cutlass::arch::fence_barrier_init();
  }
  if (kWithBias && threadIdx.x < kOnesWords) {
    ones[threadIdx.x] = Bf16(1.0F).bits * 0x10001U;
    cutlass::arch::fence_view_async_shared();
  }
  __syncthreads();

  const int first_of_warp = __shfl_sync(kAllLanes, threadIdx.x, 0);
  if (first_of_warp < Tile::kMultipliers) {
    MultiplyTiles<Tile, OrderA, OrderB>(jobs, ring, ring_a, ring_b, reinterpret_cast<const Element*>(ones),
                                        sums);
    if (gridDim.z > 1) SyncCluster(), LeaveCluster();
  } else if (first_of_warp < Tile::kWorkers) {
    cutlass::arch::warpgroup_reg_alloc<Tile::kFinisherRegisters>();
    FinishTiles<Tile>(jobs, sums);
    if (gridDim.z > 1) LeaveCluster();
  } else {
    cutlass::arch::warpgroup_reg_dealloc<Tile::kLoaderRegisters>();
    if (threadIdx.x == Tile::kWorkers) LoadTiles<Tile>(jobs, ring, ring_a, ring_b);
    if (gridDim.z > 1) SyncCluster(), LeaveCluster();
  }
}

template <class Tile, Major OrderA, Major OrderB, int Capacity = 1, class Epilogue>
void LaunchTiled(const Queue& queue, std::span<const Product<Bf16, Epilogue>> products, int splits) {
  const auto job_of = [](const Product<Bf16, Epilogue>& product) {
    const auto& [a, b, epilogue] = product;
    const Work work{a.Rows(), b.Cols(), a.Cols(), CeilDiv(a.Rows(), Tile::kRows),
                    CeilDiv(b.Cols(), Tile::kCols)};
    auto copy_a = MakeTileCopy<Tile::kRows, OrderA>(a.view);
    auto copy_b = MakeTileCopy<Tile::kCols, OrderB>(b.view);
    return Job<decltype(copy_a), decltype(copy_b), Epilogue>{copy_a, copy_b, work, epilogue};
  };
  Jobs<decltype(job_of(products[0])), Capacity> jobs{};
  int tiles = 0;
  for (const auto& product : products) tiles += (jobs.jobs[jobs.count++] = job_of(product)).work.Tiles();
  const int resident = queue.gpu.multiprocessors * Tile::kBlocksPerMultiprocessor;
  const int tiles_per_block = splits > 1 ? 1 : CeilDiv(tiles, resident);

  constexpr int kOverheadBytes =
      kSwizzleBytes + (Capacity > 1 ? 1280 : 384) + (Tile::kBlocksPerMultiprocessor - 1) * 1024;
  const int own_sum_bytes = tiles_per_block > 1 ? Tile::kSumBytes : 0;
  const int room = queue.gpu.shared_bytes / Tile::kBlocksPerMultiprocessor - kOverheadBytes - own_sum_bytes;
  jobs.stages = Clamp(tiles_per_block * CeilDiv(products[0].a.Cols(), kDepth * splits), 2,
                      std::min(room / Tile::kStageBytes, kMostStages));
  jobs.sums_offset = own_sum_bytes > 0 ? jobs.stages * Tile::kStageBytes : 0;
  const std::size_t shared_bytes =
      std::max(jobs.stages * Tile::kStageBytes + own_sum_bytes, Tile::kSumBytes) + kSwizzleBytes;
  Launch(queue,
         {dim3(CeilDiv(tiles, tiles_per_block), 1, splits), Tile::kThreads, shared_bytes, dim3(1, 1, splits)},
         FusedProductKernel<Tile, OrderA, OrderB, decltype(jobs)>, jobs);
}

template <Major OrderA, Major OrderB, class Epilogue>
bool LaunchIfOrdered(const Queue& queue, const Product<Bf16, Epilogue>& product) {
  if (product.a.transposed != (OrderA == Major::MN) || product.b.transposed != (OrderB == Major::K))
    return false;
  constexpr bool kIsForward = OrderB == Major::K && std::is_same_v<Epilogue, Store<Bf16>>;
  constexpr ProductKind kKind = std::is_same_v<Epilogue, SgdStep> ? ProductKind::kUpdate
                                : kIsForward                      ? ProductKind::kForward
                                                                  : ProductKind::kOther;
  const auto [size, splits] =
      ChooseTiling(queue.gpu, product.a.Rows(), product.b.Cols(), product.a.Cols(), kKind);
  const std::span one(&product, 1);
  if (size == TileSize::k64x32) LaunchTiled<Tiling<64, 32>, OrderA, OrderB>(queue, one, splits);
  if (size == TileSize::k64x64) LaunchTiled<Tiling<64, 64>, OrderA, OrderB>(queue, one, splits);
  if (size == TileSize::k128x128) LaunchTiled<Tiling<128, 128>, OrderA, OrderB>(queue, one, splits);
  if constexpr (kIsForward) {
    if (size == TileSize::k128x136) LaunchTiled<Tiling<128, 136>, OrderA, OrderB>(queue, one, splits);
  }
  return true;
}

template <class Epilogue>
bool CanBeFused(const GpuTraits& gpu, const Product<Bf16, Epilogue>& product) {
  constexpr int kCopyAlignment = 16 / sizeof(Bf16);
  if constexpr (std::is_same_v<Epilogue, SgdStep>) {
    if (product.epilogue.weights.whole || product.epilogue.l1 > 0) return false;
  }
  return gpu.capability == 90 && product.a.view.IsAligned(kCopyAlignment) &&
         product.b.view.IsAligned(kCopyAlignment) && product.epilogue.IsAligned(kWidestPack);
}

// The three products of training: dy' x, dy W and x W'.
template <class Epilogue>
bool LaunchIfSuited(const Queue& queue, const Product<Bf16, Epilogue>& product) {
  if (!CanBeFused(queue.gpu, product)) return false;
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
  return std::visit(
      [&]<class T, class Epilogue>(const Product<T, Epilogue>& product) {
        if constexpr (std::is_same_v<T, Bf16>) return LaunchIfSuited(queue, product);
        return false;
      },
      op);
}

bool SuitsGroup(const GpuTraits& gpu, const GradientProduct<Bf16>& update, bool first) {
  return CanBeFused(gpu, update) && GainsFromGroup(update.a.Rows(), update.b.Cols(), update.a.Cols(), first);
}

void LaunchGroup(const Queue& queue, std::span<const GroupedUpdate> updates) {
  LaunchTiled<Tiling<128, 128>, Major::MN, Major::MN, kMostInGroup>(queue, updates, 1);
}

}  // namespace senone
