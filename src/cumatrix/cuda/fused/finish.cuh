// The warps that run the epilogue over a tile's sums.
#pragma once

#include <algorithm>

#include "cumatrix/cuda/fused/tile.cuh"
#include "cumatrix/ops/epilogues.h"

namespace senone::fused {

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

}  // namespace senone::fused
