// The loading warp and the multiplying warpgroups, with the ring of stages between them.
#pragma once

#include <cute/tensor.hpp>

#include "cumatrix/cuda/fused/tile.cuh"
#include "cumatrix/matrix_view.h"

namespace senone::fused {

using cute::_;
using cute::Int;
using Element = cutlass::bfloat16_t;
using Major = cute::GMMA::Major;  // Which index of an operand is contiguous: the inner one (K), or the other.

template <int Extent, Major Order>
using SwizzledAtom =
    std::conditional_t<Order == Major::K, cute::GMMA::Layout_K_SW128_Atom<Element>,
                       std::conditional_t<Extent % 64 == 0, cute::GMMA::Layout_MN_SW128_Atom<Element>,
                                          cute::GMMA::Layout_MN_SW64_Atom<Element>>>;

// (extent, kDepth) in shared memory, ordered so that it takes few copies.
template <int Extent, Major Order>
using StageLayout = decltype(cute::tile_to_shape(
    SwizzledAtom<Extent, Order>{}, cute::Shape<Int<Extent>, Int<kDepth>>{},
    std::conditional_t<Order == Major::K, cute::Step<cute::_1, cute::_2>, cute::Step<cute::_2, cute::_1>>{}));

template <int Extent, Major Order>
using RingLayout = decltype(cute::tile_to_shape(StageLayout<Extent, Order>{},
                                                cute::Shape<Int<Extent>, Int<kDepth>, Int<kMostStages>>{}));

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
  return cute::make_tma_atom(cute::SM90_TMA_LOAD{}, whole, StageLayout<Extent, Order>{},
                             cute::Shape<Int<Extent>, Int<kDepth>>{});
}

// The ring's barriers, and one role's place in it.
struct Ring {
  using Full = cutlass::arch::ClusterTransactionBarrier;
  using Empty = cutlass::arch::ClusterBarrier;

  std::uint64_t *full, *empty;
  int stages;
  int stage = 0, parity = 0;

  // By every multiplying warp.
  __device__ __forceinline__ void Release(int read_stage) const {
    if (threadIdx.x % kWarp == 0) Empty::arrive(&empty[read_stage]);
  }

  __device__ void Advance() {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
};

template <class Tile, class AllJobs, class RingA, class RingB>
__device__ __forceinline__ void LoadTiles(const AllJobs& jobs, Ring ring, const RingA& ring_a,
                                          const RingB& ring_b) {
  jobs.ForEachTile([&](const auto& job, int tile, int turn) {
    const Work& work = job.work;
    const auto partition = [&](const auto& copy, auto extent, int size, int place, const auto& stages) {
      const auto tiles =
          cute::local_tile(copy.get_tma_tensor(cute::make_shape(size, work.inner)),
                           cute::make_shape(extent, Int<kDepth>{}), cute::make_coord(place, _));
      return cute::tma_partition(copy, Int<0>{}, cute::Layout<cute::_1>{}, cute::group_modes<0, 2>(stages),
                                 cute::group_modes<0, 2>(tiles));
    };
    const int2 place = work.Place(tile);
    auto [from_a, to_a] = partition(job.copy_a, Int<Tile::kRows>{}, work.rows, place.x, ring_a);
    auto [from_b, to_b] = partition(job.copy_b, Int<Tile::kCols>{}, work.cols, place.y, ring_b);
    if (turn == 0) AwaitEarlierKernels();
    for (int depth = work.FirstDepth(); depth < work.EndDepth(); ++depth, ring.Advance()) {
      Ring::Empty::wait(&ring.empty[ring.stage], ring.parity ^ 1);  // In the first round this passes at once.
      Ring::Full::arrive_and_expect_tx(&ring.full[ring.stage], Tile::kStageBytes);
      cute::copy(job.copy_a.with(ring.full[ring.stage]), from_a(_, depth), to_a(_, ring.stage));
      cute::copy(job.copy_b.with(ring.full[ring.stage]), from_b(_, depth), to_b(_, ring.stage));
    }
  });
}

// The narrowest second factor of a warpgroup's product, 8 x 16.
constexpr int kOnesWords = 8 * 16 / 2;

template <int Rows, int Cols, Major OrderA, Major OrderB>
__device__ __forceinline__ auto TileProduct() {
  using Shape = cute::Shape<Int<kGroupRows>, Int<Cols>, Int<kDepth>>;
  return cute::make_tiled_mma(cute::GMMA::ss_op_selector<Element, Element, float, Shape, OrderA, OrderB>(),
                              cute::Layout<cute::Shape<Int<Rows / kGroupRows>, cute::_1, cute::_1>>{});
}

// A warp has 16 rows. Its accumulators go in pairs: 8 rows further down, then 8 columns further on.
template <class Tile, class Accumulator, class RowSums>
__device__ __forceinline__ void LeaveSums(const Accumulator& accumulator, const RowSums& row_sums,
                                          bool with_bias, Sums sums) {
  const unsigned thread = FreshThreadIndex(), lane = thread % kWarp, row = thread / kWarp * 16 + lane / 4;
#pragma unroll
  for (int i = 0; i < cute::size(accumulator); i += 2) {
    const int down = i / 2 % 2 * 8, col = i / 4 * 8;
    StorePack<2>(
        sums.values + Tile::SumOffset(row, col % 64 + lane % 4 * 2) + down * Tile::kCols + col / 64 * 64,
        {{accumulator(i), accumulator(i + 1)}});
  }
  if (with_bias && lane % 4 == 0) sums.of_rows[row] = row_sums(0), sums.of_rows[row + 8] = row_sums(2);
}

template <class Tile, Major OrderA, Major OrderB, class AllJobs, class RingA, class RingB>
__device__ __forceinline__ void MultiplyTiles(const AllJobs& jobs, Ring ring, const RingA& ring_a,
                                              const RingB& ring_b, const Element* ones, Sums sums) {
  const auto product = TileProduct<Tile::kRows, Tile::kCols, OrderA, OrderB>();
  const auto by_ones = TileProduct<Tile::kRows, 8, OrderA, Major::K>();
  const auto group =
      product.get_slice(__shfl_sync(kAllLanes, threadIdx.x / kGroupThreads, 0) * kGroupThreads);
  const auto a = group.make_fragment_A(group.partition_A(ring_a));
  const auto b = group.make_fragment_B(group.partition_B(ring_b));
  const auto all_ones =
      by_ones.get_slice(0).make_fragment_B(by_ones.get_slice(0).partition_B(cute::make_tensor(
          cute::make_smem_ptr(ones), cute::tile_to_shape(cute::GMMA::Layout_K_INTER_Atom<Element>{},
                                                         cute::Shape<cute::_8, cute::_16>{}))));
  auto accumulator = cute::partition_fragment_C(product, cute::Shape<Int<Tile::kRows>, Int<Tile::kCols>>{});
  auto row_sums = cute::partition_fragment_C(by_ones, cute::Shape<Int<Tile::kRows>, cute::_8>{});

  const auto multiply = [&]<bool WithRowSums>(const Work& work, std::bool_constant<WithRowSums>) {
    const auto fence = [&] {
      cute::warpgroup_fence_operand(accumulator);
      if constexpr (WithRowSums) cute::warpgroup_fence_operand(row_sums);
    };
    cute::clear(accumulator);
    if constexpr (WithRowSums) cute::clear(row_sums);
    const int end = work.EndDepth();
    int before = -1;
    for (int depth = work.FirstDepth(); depth < end; ++depth, ring.Advance()) {
      Ring::Full::wait(&ring.full[ring.stage], ring.parity);
      fence();
      cute::warpgroup_arrive();
      cute::gemm(product, a(_, _, _, ring.stage), b(_, _, _, ring.stage), accumulator);
      if constexpr (WithRowSums) {
#pragma unroll
        for (int k = 0; k < cute::size<2>(a); ++k)
          cute::gemm(by_ones, a(_, _, k, ring.stage), all_ones(_, _, 0), row_sums);
      }
      cute::warpgroup_commit_batch();
      cute::warpgroup_wait<1>();  // The stage before has been read.
      fence();
      if (before >= 0) ring.Release(before);
      before = ring.stage;
    }
    cute::warpgroup_wait<0>();
    fence();
    ring.Release(before);
  };

  jobs.ForEachTile([&](const auto& job, int tile, int turn) {
    const bool with_bias = job.UpdatesBias(tile);
    if constexpr (AllJobs::kWithBias) {
      with_bias ? multiply(job.work, std::true_type()) : multiply(job.work, std::false_type());
    } else {
      multiply(job.work, std::false_type());
    }

    sums.free.Send();
    sums.free.Await(turn);
    LeaveSums<Tile>(accumulator, row_sums, with_bias, sums);
    sums.ready.Send();
  });
}

}  // namespace senone::fused
