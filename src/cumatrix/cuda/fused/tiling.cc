#include "cumatrix/cuda/fused/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cumatrix/scalar.h"

namespace senone {
namespace {

// An update with no longer an inner dimension is bound by memory. Small tiles then keep more loads in flight,
// and share the GPU with the backward pass.
constexpr int kShortInner = 512;

}  // namespace

TilingChoice ChooseTiling(const GpuTraits& gpu, int rows, int cols, int inner, ProductKind kind) {
  struct Cost {  // In microseconds, measured on an H100.
    TileSize size;
    int rows, cols;
    double fixed;
    double per_depth;  // For each 64 of the inner dimension, when every multiprocessor has one tile.
    double shared;     // The same for each tile, when they have several.
  };
  constexpr std::array<Cost, 4> kCosts{{{TileSize::k64x32, 64, 32, 1.6, 0.14, 0.16},
                                        {TileSize::k64x64, 64, 64, 1.5, 0.19, 0.17},
                                        {TileSize::k128x128, 128, 128, 2.5, 0.35, 0.36},
                                        {TileSize::k128x136, 128, 136, 2.6, 0.37, 0.38}}};
  constexpr double kSplitCost = 2.3;
  if (kind == ProductKind::kUpdate && inner <= kShortInner) return {TileSize::k64x64, 1};

  const int depths = CeilDiv(inner, 64), room = gpu.multiprocessors;
  TilingChoice best{};
  double least = INFINITY;
  const auto consider = [&](TilingChoice choice, double time) {
    if (time < least) least = time, best = choice;
  };
  for (const Cost& cost : kCosts) {
    if (cost.size == TileSize::k128x136 && kind != ProductKind::kForward) continue;
    const int tiles = CeilDiv(rows, cost.rows) * CeilDiv(cols, cost.cols);
    // Two small tiles run side by side, so a last wave that is partly empty costs less than a full one.
    const double waves =
        cost.rows > 64 ? CeilDiv(tiles, room) : (CeilDiv(tiles, room) + 1.0 * tiles / room) / 2;
    consider({cost.size, 1}, cost.fixed + depths * (tiles <= room ? cost.per_depth : waves * cost.shared));
    // Clusters of more than two cannot use all multiprocessors.
    for (int splits = 2;
         splits <= std::min(8, depths) && tiles <= (splits > 2 ? room * 10 / 11 : room) / splits;
         splits *= 2) {
      consider({cost.size, splits}, cost.fixed + kSplitCost + CeilDiv(depths, splits) * cost.per_depth);
    }
  }
  return best;
}

bool GainsFromGroup(int rows, int cols, int inner, bool first) {
  constexpr std::int64_t kFewestWeights = 1'000'000;  // A group's tiles are not split, so it needs many.
  return inner > kShortInner && (!first || std::int64_t{rows} * cols >= kFewestWeights);
}

bool LibraryIsFaster(int rows, int cols, int inner) {
  constexpr double kFewestOperations = 1e9;
  return cols % 8 == 0 && inner % 8 == 0 && 2.0 * rows * cols * inner > kFewestOperations;
}

}  // namespace senone
