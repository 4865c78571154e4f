// The kernels that keep a recurrence's weights on the chip for a whole batch.
#pragma once

#include <array>

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/ops/cells.h"

namespace senone {

// One direction, with C cells of G gates. Every matrix's rows start on 16 bytes, but for d_hidden's.
template <class Cell>
struct ResidentSweep {
  Cell cell;
  MatrixView<const Bf16> weights;      // GC x C: from one step's `hidden` to the next one's gates.
  MatrixView<Bf16> hidden;             // rows x C.
  MatrixView<const float> first_step;  // streams x GC: the initial state's share of the gates, if there is one.
  MatrixView<const Bf16> d_hidden;     // rows x C: the derivative from the layer above.
  MatrixView<float> carried;           // streams x C: room for the backward pass.
};

template <class Cell>
struct ResidentLayer {
  BatchShape shape;
  int directions;
  std::array<ResidentSweep<Cell>, 2> sweeps;
};

bool FitsOnChip(const GpuTraits& gpu, int cells);

// Blocks learn that a value has arrived from its no longer being this mark. So it must fill `hidden` before a
// forward launch, and `d_gates` before a backward one.
void MarkUnwritten(const Queue& queue, MatrixView<Bf16> matrix);

template <class Cell>
void LaunchResidentForward(const Queue& queue, const ResidentLayer<Cell>& layer);
template <class Cell>
void LaunchResidentBackward(const Queue& queue, const ResidentLayer<Cell>& layer);

}  // namespace senone
