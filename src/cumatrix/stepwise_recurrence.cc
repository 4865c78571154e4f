#include "cumatrix/cu_math.h"
#include "cumatrix/recurrence.h"

namespace senone {
namespace {

template <class Cell>
void Forward(Device& device, const Sweep<Cell>& sweep, int steps, MatrixView<float> recurrent) {
  using T = typename Cell::Storage;
  const int streams = sweep.cell.streams;
  for (int i = 0; i < steps; ++i) {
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

// Calls run(sweep, work) for the directions side by side, each with its own rows x cols floats to work in.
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
    run(sweep, work.Rows(d * rows, rows));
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
          ForEachSweep(
              device, layer, streams, layer.sweeps[0].recurrent.rows,
              [&](const auto& sweep, MatrixView<float> work) { Forward(device, sweep, steps, work); });
        } else if (phase == RecurrencePhase::kBackward) {
          ForEachSweep(
              device, layer, 2 * streams, layer.sweeps[0].cell.num_cells,
              [&](const auto& sweep, MatrixView<float> work) { Backward(device, sweep, steps, work); });
        }
      },
      op);
}

}  // namespace senone
