// The kernels that keep a recurrence's weights on the chip for a whole batch, on Hopper.
//
// A group of blocks runs one direction for some of the streams. Each block owns 16 or 32 cells, and holds the
// weights of their gates. Once a step, the group's blocks exchange values through a mailbox in L2.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/ops/cells.h"

namespace senone {

// How a layer is spread over the GPU, at one block for each multiprocessor.
struct ResidentPlan {
  int tiles;  // A block's cells, in sixteens.
  int slabs;  // The layer's cells, in 256s, rounded up to a size that there is a kernel for.
  int blocks, groups, directions_at_once;
  int group_streams;
  int tile_streams;                                           // Streams go up to eight at a time, as a tile.
  std::size_t forward_mailbox_bytes, backward_mailbox_bytes;  // For each direction.
};

// Nothing if the layer does not fit on the chip, or has so many streams that separate products are faster.
std::optional<ResidentPlan> PlanResident(const GpuTraits& gpu, int gates, int cells, int streams,
                                         int directions);

// One direction, with C cells of G gates.
template <class Cell>
struct ResidentSweep {
  Cell cell;
  MatrixView<const Bf16>
      weights;              // GC x C, from one step's `hidden` to the next one's gates. Aligned to 16 bytes.
  MatrixView<Bf16> hidden;  // rows x C.
  MatrixView<const float>
      first_step;                   // streams x GC: the initial state's share of the gates, if there is one.
  MatrixView<const Bf16> d_hidden;  // rows x C: the derivative from the layer above.
  MatrixView<float> forward_mailbox,
      backward_mailbox;  // The first starts as zeros; its pass clears the other.
};

template <class Cell>
struct ResidentLayer {
  BatchShape shape;
  ResidentPlan plan;
  int directions;
  std::array<ResidentSweep<Cell>, 2> sweeps;
};

template <class Cell>
void LaunchResidentForward(const Queue& queue, const ResidentLayer<Cell>& layer);
template <class Cell>
void LaunchResidentBackward(const Queue& queue, const ResidentLayer<Cell>& layer);

}  // namespace senone
