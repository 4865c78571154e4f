// Which kernel a product gets. The choice follows from its shape alone, so that it is the same in every run.
#pragma once

#include <cstdint>

#include "cumatrix/cuda/gpu.h"

namespace senone {

enum class TileSize : std::uint8_t { k64x32, k64x64, k128x128 };

struct TilingChoice {
  TileSize size;
  int splits;  // Of the inner dimension.
};

TilingChoice ChooseTiling(const GpuTraits& gpu, int rows, int cols, int inner, bool is_update);

// For a product with no epilogue.
bool LibraryIsFaster(int rows, int cols, int inner);

}  // namespace senone
