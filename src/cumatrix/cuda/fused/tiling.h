// Which kernel a product gets. The choice follows from its shape alone, so that it is the same in every run.
#pragma once

#include <cstdint>

#include "cumatrix/cuda/gpu.h"

namespace senone {

enum class TileSize : std::uint8_t { k64x32, k64x64, k128x128, k128x136 };

// Only the forward pass has the widest tiles, which often save a wave on an output layer.
enum class ProductKind : std::uint8_t { kForward, kUpdate, kOther };

struct TilingChoice {
  TileSize size;
  int splits;  // Of the inner dimension.
};

TilingChoice ChooseTiling(const GpuTraits& gpu, int rows, int cols, int inner, ProductKind kind);

// Whether an update should wait for others, or join those that wait.
bool GainsFromGroup(int rows, int cols, int inner, bool first);

// For a product with no epilogue.
bool LibraryIsFaster(int rows, int cols, int inner);

}  // namespace senone
