// The warps that run the epilogue over a tile's sums.
#pragma once

#include <algorithm>

#include "cumatrix/cuda/fused/tile.cuh"
#include "cumatrix/ops/epilogues.h"

namespace senone::fused {

// The sums of all splits, in rows that are `Down` apart, from `skipped` of those below `row` on. Rows from
// `end` on are not read.
template <class Tile, int Down, int N, int Count>
__device__ __forceinline__ void LoadTotals(float* sums, int row, int skipped, int end, int col,
                                           Pack<float, N> (&totals)[Count]) {
  static_assert(Down % 4 == 0 || Tile::kCols % 32 != 0, "such rows must be swizzled alike");
  constexpr int kAtOnce = std::min(N, 4);
  const auto for_each = [&](const float* from, bool checks_end, auto use) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const int down = (skipped + i) * Down;
#pragma unroll
      for (int j = 0; j < N; j += kAtOnce) {
        if (checks_end && i > 0 && row + down >= end) continue;
        const auto part = LoadPack<kAtOnce>(from + Tile::SumOffset(row, col + j) + down * Tile::kCols);
        for (int k = 0; k < kAtOnce; ++k) use(totals[i][j + k], part[k]);
      }
    }
  };
  if (gridDim.z == 1)
    return for_each(sums, Tile::kRows % (Count * Down) != 0, [](float& total, float part) { total = part; });
  for (auto& total : totals) total = {};
#pragma unroll 1
  for (unsigned rank = 0; rank < gridDim.z; ++rank) {
    for_each(cooperative_groups::this_cluster().map_shared_rank(sums, rank), true,
             [](float& total, float part) { total += part; });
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

// Columns at the matrix's edge that make no pack. A thread takes each element.
template <class Tile, class Epilogue>
__device__ __forceinline__ void FinishEdge(const Work& work, const Epilogue& epilogue, float* sums,
                                           Share<Tile> share, int thread) {
  const int ragged = work.cols % kWidestPack, edge = work.cols - ragged - share.first_col;
  if (ragged == 0 || edge >= Tile::kCols) return;
#pragma unroll 1
  for (int element = share.begin * ragged + thread; element < share.end * ragged; element += kFinishers) {
    const int row = element / ragged, col = edge + element % ragged;
    Pack<float, 1> total[1];
    LoadTotals<Tile, 4>(sums, row, 0, share.end, col, total);
    Deliver(epilogue, share.first_row + row, share.first_col + col, total[0][0]);
  }
}

// A thread keeps to one pack of N columns, and takes a few rows in each round. The next round's loads are in
// flight meanwhile, and the first round's during the product. Loads stay inside the matrix by repeating its
// last row.
template <int N, int MostInFlight, class Tile, class Epilogue>
__device__ __forceinline__ void FinishPacks(const Work& work, const Epilogue& epilogue, Sums sums, int turn,
                                            Share<Tile> share, int thread) {
  constexpr int kAcross = Tile::kCols / N, kDown = kFinishers / kAcross;
  constexpr int kInFlight = std::min(CeilDiv(Tile::kRows, kDown), MostInFlight),
                kRoundRows = kInFlight * kDown;
  constexpr int kTogether = std::min(kInFlight, 16 / N);
  const int across = thread % kAcross * N, c = share.first_col + across;
  const bool whole = c < work.cols / kWidestPack * kWidestPack && thread < kAcross * kDown;
  const int end = whole ? share.end : 0;
  typename Epilogue::template Fetched<N> fetched[kInFlight];
  const auto fetch = [&](int row) {
    return epilogue.template Fetch<N>(share.first_row + min(row, share.end - 1), whole ? c : 0);
  };
#pragma unroll
  for (int i = 0; i < kInFlight; ++i) fetched[i] = fetch(share.begin + thread / kAcross + i * kDown);
  sums.ready.Await(turn);
  if (gridDim.z > 1) SyncCluster();
#pragma unroll 1
  for (int first = share.begin + thread / kAcross; first < end; first += kRoundRows) {
#pragma unroll
    for (int i = 0; i < kInFlight; i += kTogether) {
      const int row = first + i * kDown;
      if (row >= end) break;
      Pack<float, N> totals[kTogether];
      LoadTotals<Tile, kDown>(sums.values, first, i, end, across, totals);
#pragma unroll
      for (int j = 0; j < kTogether; ++j) {
        if (row + j * kDown < end)
          epilogue.Finish(share.first_row + row + j * kDown, c, totals[j], fetched[i + j]);
        if (Tile::kRows > kRoundRows) fetched[i + j] = fetch(row + j * kDown + kRoundRows);
      }
    }
    if (Tile::kRows <= kRoundRows) break;
  }
}

// Packs are 16 bytes of the widest values that the epilogue moves. What it reads comes from far memory, so as
// much is in flight as registers hold.
template <class Tile, class AllJobs>
__device__ __forceinline__ void FinishTiles(const AllJobs& jobs, Sums sums) {
  AwaitEarlierKernels();
  jobs.ForEachTile([&]<class A, class B, class Epilogue>(const Job<A, B, Epilogue>& job, int tile, int turn) {
    sums.free.Send();
    std::conditional_t<AllJobs::kWithBias, SgdStep, Epilogue> epilogue = job.epilogue;
    Prepare(epilogue);
    const Share<Tile> share(job.work, tile);
    const int thread = FreshThreadIndex() - Tile::kMultipliers;
    if constexpr (std::is_base_of_v<SgdStep, Epilogue>) {
      epilogue.weights.whole = {};  // As the launcher has checked.
      epilogue.l1 = 0;
      if (epilogue.velocity || epilogue.clip > 0) {
        FinishPacks<4, 4>(job.work, epilogue, sums, turn, share, thread);
      } else {
        SgdStep plain = epilogue;
        plain.velocity = {};
        plain.momentum = plain.clip = 0;
        FinishPacks<kWidestPack, 8>(job.work, plain, sums, turn, share, thread);
      }
    } else {
      constexpr int kPack = std::is_same_v<Epilogue, Store<float>> ? 4 : kWidestPack;
      constexpr int kInFlight = std::is_same_v<Epilogue, StoreThroughSlope<Bf16>> ? 8 : 16 / kPack;
      epilogue.Specialize([&](const Epilogue& known) {
        FinishPacks<kPack, kInFlight>(job.work, known, sums, turn, share, thread);
      });
    }
    FinishEdge(job.work, epilogue, sums.values, share, thread);
    if constexpr (AllJobs::kWithBias) {
      if (!job.UpdatesBias(tile) || thread >= share.end) return;
      SgdStep bias = job.epilogue.bias;
      bias.Prepare();
      Deliver(bias, 0, share.first_row + thread, sums.of_rows[thread]);
    }
  });
}

}  // namespace senone::fused
