#include "cumatrix/cuda/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cumatrix/scalar.h"

namespace senone {

TilingChoice ChooseTiling(const GpuTraits& gpu, int rows, int cols, int inner, bool is_update) {
  if (Tune("T_TILE", -1) >= 0) return {static_cast<TileSize>(Tune("T_TILE", 0)), Tune("T_SPLIT", 1)};  // TUNE
  if (is_update && Tune("T_UT", -1) >= 0) return {static_cast<TileSize>(Tune("T_UT", 0)), 1};  // TUNE
  struct Cost {  // In microseconds on an H100.
    TileSize size;
    int rows, cols;
    double per_depth, per_tile;
  };
  constexpr std::array<Cost, 3> kCosts{{{TileSize::k64x32, 64, 32, 0.17, 0.3},
                                        {TileSize::k64x64, 64, 64, 0.22, 0.5},
                                        {TileSize::k128x128, 128, 128, 0.36, 1.8}}};
  constexpr double kSplitCost = 2;
  TilingChoice best{};
  double least = INFINITY;
  for (const Cost& cost : kCosts) {
    // A short update is bound by memory. Small tiles keep more loads in flight, and share a multiprocessor with other work.
    if (is_update && inner <= Tune("T_SHORT", 512) && cost.size != TileSize::k64x64) continue;
    const int tiles = CeilDiv(rows, cost.rows) * CeilDiv(cols, cost.cols), depths = CeilDiv(inner, 64);
    // Clusters of more than two leave some multiprocessors unused.
    for (int splits = 1; splits <= std::min(8, depths) && (splits == 1 || tiles * splits <= gpu.multiprocessors - (splits > 2 ? 12 : 0)); splits *= 2) {
      const double time = CeilDiv(tiles * splits, gpu.multiprocessors) * CeilDiv(depths, splits) * cost.per_depth + cost.per_tile + (splits > 1 ? kSplitCost : 0);
      if (time < least) least = time, best = {cost.size, splits};
    }
  }
  return best;
}

bool LibraryIsFaster(int rows, int cols, int inner) {
  return cols % 8 == 0 && inner % 8 == 0 && 2e-9 * rows * cols * inner > Tune("T_BIG", 2);
}

}  // namespace senone
