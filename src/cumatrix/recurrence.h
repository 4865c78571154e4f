// A whole recurrent layer, less its input products and weight gradients, as one operation of a Device.
#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "cumatrix/ops/cells.h"

namespace senone {

class Device;
class DeviceMemory;

// One direction of the layer. With P outputs and C cells of G gates:
//   gates(t) += recurrent * output(t - 1);  hidden(t) = cell(gates(t));  output(t) = projection * hidden(t).
template <class Cell>
struct Sweep {
  using T = typename Cell::Storage;

  Cell cell;
  MatrixView<const T> recurrent;   // GC x P.
  MatrixView<const T> projection;  // P x C. If it is absent, `hidden` is `output`.
  MatrixView<T> hidden;            // rows x C.
  MatrixView<T> output;  // rows x P. The rows that `past` reaches outside it hold the initial state.

  MatrixView<const T> d_above;  // rows x P: the output's derivative from the layer above.
  MatrixView<T> d_output;       // rows x P: that plus the next step's share. Only a projection needs it.

  NNET_INLINE bool IsReversed() const { return cell.past > 0; }

  // The first row of the i-th step that the forward pass takes.
  NNET_INLINE int FirstRow(int i, int steps) const {
    return (IsReversed() ? steps - 1 - i : i) * cell.streams;
  }
};

template <class Cell>
struct Recurrence {
  BatchShape shape;
  int directions;
  std::array<Sweep<Cell>, 2> sweeps;
  DeviceMemory* workspace;  // The back end's own, kept from phase to phase.
  bool training = true;

  // Only for the stepwise path, if no backward pass follows. Then it forms the gates' inputs itself, a slice
  // of time at once, so that they stay in the cache: `gates`, and a projection's `hidden`, hold only one
  // slice.
  MatrixView<const typename Cell::Storage> input = {};
  std::array<MatrixView<const typename Cell::Storage>, 2> input_weights = {};
};

using RecurrenceOp = std::variant<Recurrence<LstmCell<float>>, Recurrence<LstmCell<Bf16>>,
                                  Recurrence<SimpleCell<float>>, Recurrence<SimpleCell<Bf16>>>;

// A batch goes through these in order; the last two only in training.
enum class RecurrencePhase : std::uint8_t {
  kPrepare,   // Needs the weights and the initial state, but not the gates. It may leave work aside.
  kForward,   // Gives hidden and output.
  kBackward,  // Needs d_above, and gives d_gates.
  kComplete   // Gives d_output, which only a weight gradient waits for.
};

// The plain path, with a product and an element-wise operation for each time step. It serves any shape on
// any device, and is the oracle for faster ones.
void RecurStepwise(Device& device, RecurrencePhase phase, const RecurrenceOp& op);

}  // namespace senone
