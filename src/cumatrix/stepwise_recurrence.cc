#include <algorithm>

#include "cumatrix/cu_math.h"
#include "cumatrix/recurrence.h"

namespace senone {
namespace {

// The steps from the `begin`-th that the sweep takes up to the `end`-th, of `steps`.
template <class Cell>
void Forward(Device& device, const Sweep<Cell>& sweep, int begin, int end, int steps,
             MatrixView<float> recurrent) {
  using T = typename Cell::Storage;
  const int streams = sweep.cell.streams;
  for (int i = begin; i < end; ++i) {
    const int row = sweep.FirstRow(i, steps);
    Gemm(device, AsIs(sweep.output.Rows(row + sweep.cell.past, streams)), Transposed(sweep.recurrent),
         Store<float>{recurrent});
    device.Apply(streams, sweep.cell.num_cells, CellForward<Cell>{sweep.cell, row, recurrent, sweep.hidden});
    if (sweep.projection) {
      Gemm(device, AsIs(sweep.hidden.Rows(row, streams)), Transposed(sweep.projection),
           Store<T>{sweep.output.Rows(row, streams)});
    }
  }
}

// See Recurrence::input.
template <class Cell>
void ForwardInSlices(Device& device, const Recurrence<Cell>& layer, int direction,
                     MatrixView<float> recurrent) {
  const Sweep<Cell>& sweep = layer.sweeps[direction];
  const int steps = layer.shape.steps, streams = layer.shape.streams;
  for (int begin = 0, end = 0; begin < steps; begin = end) {
    end = std::min(steps, begin + sweep.cell.gates.rows / streams);
    const int first = std::min(sweep.FirstRow(begin, steps), sweep.FirstRow(end - 1, steps));
    const int rows = (end - begin) * streams;
    Gemm(device, AsIs(layer.input.Rows(first, rows)), Transposed(layer.input_weights[direction]),
         Store<float>{sweep.cell.gates.Rows(0, rows)});
    // Cells count rows from the start of the batch.
    Sweep<Cell> slice = sweep;
    slice.cell.gates = sweep.cell.gates.Rows(-first, first + rows);
    if (sweep.projection) slice.hidden = sweep.hidden.Rows(-first, first + rows);
    Forward(device, slice, begin, end, steps, recurrent);
  }
}

template <class Cell>
void Backward(Device& device, const Sweep<Cell>& sweep, int steps, MatrixView<float> work) {
  using T = typename Cell::Storage;
  const int streams = sweep.cell.streams;
  const MatrixView<float> d_hidden = work.Rows(0, streams), carried = work.Rows(streams, streams);
  SetAll(device, carried, 0);
  for (int i = steps - 1; i >= 0; --i) {
    const int row = sweep.FirstRow(i, steps);
    const MatrixView<const T> d_above = sweep.d_above.Rows(row, streams);
    const auto add_next_step = [&](auto store) {
      Gemm(device, AsIs(sweep.cell.d_gates.Rows(row - sweep.cell.past, streams)), AsIs(sweep.recurrent),
           store);
    };
    if (sweep.projection) {
      const MatrixView<T> d_output = sweep.d_output.Rows(row, streams);
      if (i == steps - 1) {
        Copy(device, d_above, d_output);
      } else {
        add_next_step(Store<T>{.out = d_output, .addend = d_above});
      }
      Gemm(device, AsIs(d_output), AsIs(sweep.projection), Store<float>{d_hidden});
    } else {
      Copy(device, d_above, d_hidden);
      if (i < steps - 1) add_next_step(Store<float>{.out = d_hidden, .addend = d_hidden});
    }
    device.Apply(streams, sweep.cell.num_cells, CellBackward<Cell>{sweep.cell, row, d_hidden, carried});
  }
  if (sweep.cell.d_initial_state) Copy(device, carried, sweep.cell.d_initial_state);
}

// Calls run(direction, work) for the directions side by side, each with its own rows x cols floats to work
// in.
template <class Cell, class Run>
void ForEachSweep(Device& device, const Recurrence<Cell>& layer, int rows, int cols, Run run) {
  const MatrixView<float> work = layer.workspace->template Matrix<float>(layer.directions * rows, cols);
  constexpr int kFewestStepsToPin = 4;
  device.SideBySide(layer.directions, [&](int d) {
    const Sweep<Cell>& sweep = layer.sweeps[d];
    const bool pins = layer.shape.steps >= kFewestStepsToPin;
    for (const auto weights : {sweep.recurrent, sweep.projection}) {
      if (pins && weights) device.Pin(weights.data);
    }
    run(d, work.Rows(d * rows, rows));
    for (const auto weights : {sweep.recurrent, sweep.projection}) {
      if (pins && weights) device.Unpin(weights.data);
    }
  });
}

}  // namespace

void RecurStepwise(Device& device, RecurrencePhase phase, const RecurrenceOp& op) {
  std::visit(
      [&](const auto& layer) {
        const int steps = layer.shape.steps, streams = layer.shape.streams;
        if (phase == RecurrencePhase::kForward) {
          ForEachSweep(device, layer, streams, layer.sweeps[0].recurrent.rows,
                       [&](int d, MatrixView<float> work) {
                         if (layer.input) return ForwardInSlices(device, layer, d, work);
                         Forward(device, layer.sweeps[d], 0, steps, steps, work);
                       });
        } else if (phase == RecurrencePhase::kBackward) {
          ForEachSweep(
              device, layer, 2 * streams, layer.sweeps[0].cell.num_cells,
              [&](int d, MatrixView<float> work) { Backward(device, layer.sweeps[d], steps, work); });
        }
      },
      op);
}

}  // namespace senone
