// Recurrent cells: the arithmetic of one cell at one time step, for the stepwise and the persistent path
// alike.
//
// With C cells, gate k of cell c is column k * C + c. A cell has:
//   Constants      its parameters, which a kernel keeps for the whole sequence;
//   Forward        from the gates' inputs and the carried state to the output, and what Backward will need;
//   Save, Recall   store and load that;
//   Backward       from the output's derivative and a carried one to the gates' derivatives.
// In a row of padding, outputs, state and derivatives are all zero.
#pragma once

#include <array>

#include "cumatrix/batch.h"
#include "cumatrix/matrix_view.h"

namespace senone {

// What every kind of cell works on. Matrices have a row for each row of the batch.
template <class T>
struct CellRows {
  using Storage = T;

  const StepValues* step;
  int num_cells;
  int streams;
  int past;  // From a row to the one that the sweep took before it: -streams, or +streams in reverse.
  MatrixView<float> gates;  // Wx x before the forward pass; the gates' values after it.
  MatrixView<T> d_gates;    // The derivative with respect to the gates' inputs.
  const float* bias;
  // streams x cells, if it is wanted: the derivative with respect to the state that the sweep starts from.
  MatrixView<float> d_initial_state = {};
};

struct LstmFunctions {
  Activation input = Activation::kTanh;
  Activation gate = Activation::kSigmoid;
  Activation output = Activation::kTanh;

  bool operator==(const LstmFunctions&) const = default;
};

// g = input(a_g); i = gate(a_i + p_i c'); f = gate(a_f + p_f c'); c = clip(g i + f c');
// o = gate(a_o + p_o c); m = o output(c).
template <class T>
struct LstmCell : CellRows<T> {
  static constexpr int kGates = 4;
  using Gates = std::array<float, kGates>;  // g, i, f, o.

  MatrixView<float> state;  // c. The rows that `past` reaches outside it hold the initial state.
  const float *peephole_i, *peephole_f, *peephole_o;
  float cell_clip, diff_clip, cell_diff_clip;
  LstmFunctions functions = {};
  bool has_usual_functions = functions == LstmFunctions{};  // Those are compiled as constants.

  struct Constants {
    float bias_g, bias_i, bias_f, bias_o, p_i, p_f, p_o;
  };
  struct Saved {
    float g, i, f, o, c, c_past;
  };

  NNET_INLINE Constants ConstantsOf(int c) const {
    const float* b = this->bias + c;
    const int n = this->num_cells;
    return {b[0], b[n], b[n + n], b[n + n + n], peephole_i[c], peephole_f[c], peephole_o[c]};
  }

  NNET_INLINE float StateBefore(int row, int c) const { return state(row + this->past, c); }

  NNET_INLINE bool OutputIsAtMostOne() const {
    return IsBounded(functions.gate) && IsBounded(functions.output);
  }

  NNET_INLINE float Forward(bool is_frame, const Constants& k, const Gates& a, float& carried,
                            Saved& saved) const {
    return has_usual_functions ? ForwardWith({}, is_frame, k, a, carried, saved)
                               : ForwardWith(functions, is_frame, k, a, carried, saved);
  }

  NNET_INLINE float ForwardWith(LstmFunctions with, bool is_frame, const Constants& k, const Gates& a,
                                float& carried, Saved& saved) const {
    const float c_past = carried;
    const float g = Activate(with.input, a[0] + k.bias_g);
    const float i = Activate(with.gate, a[1] + k.bias_i + k.p_i * c_past);
    const float f = Activate(with.gate, a[2] + k.bias_f + k.p_f * c_past);
    const float c = Clip(g * i + f * c_past, cell_clip);
    const float o = Activate(with.gate, a[3] + k.bias_o + k.p_o * c);
    const float m = o * Activate(with.output, c);
    carried = is_frame ? c : 0.0F;
    saved = {g, i, f, o, carried, c_past};
    return is_frame ? m : 0.0F;
  }

  NNET_INLINE void Save(int row, int c, const Saved& s) const {
    float* saved = &this->gates(row, c);
    const int n = this->num_cells;
    saved[0] = s.g, saved[n] = s.i, saved[n + n] = s.f, saved[n + n + n] = s.o;
    state(row, c) = s.c;
  }

  NNET_INLINE Saved Recall(int row, int c) const {
    const float* saved = &this->gates(row, c);
    const int n = this->num_cells;
    return {saved[0], saved[n], saved[n + n], saved[n + n + n], state(row, c), StateBefore(row, c)};
  }

  // As in Kaldi, the forward clip is ignored; dc is clipped once it has all its terms, the unclipped d_o's
  // among them; then the gates' derivatives are. `carried` is dc's share from the next time step.
  NNET_INLINE Gates Backward(int /*row*/, bool is_frame, const Constants& k, const Saved& s, float dm,
                             float& carried) const {
    return has_usual_functions ? BackwardWith({}, is_frame, k, s, dm, carried)
                               : BackwardWith(functions, is_frame, k, s, dm, carried);
  }

  NNET_INLINE Gates BackwardWith(LstmFunctions with, bool is_frame, const Constants& k, const Saved& s,
                                 float dm, float& carried) const {
    const float h = Activate(with.output, s.c);
    const float d_o = dm * h * Slope(with.gate, s.o);
    const float dc = Clip(dm * s.o * Slope(with.output, h) + d_o * k.p_o + carried, cell_diff_clip);
    const auto clipped = [&](float d) { return is_frame ? Clip(d, diff_clip) : 0.0F; };
    const Gates d{clipped(dc * s.i * Slope(with.input, s.g)), clipped(dc * s.g * Slope(with.gate, s.i)),
                  clipped(dc * s.c_past * Slope(with.gate, s.f)), clipped(d_o)};
    carried = is_frame ? dc * s.f + d[1] * k.p_i + d[2] * k.p_f : 0.0F;
    return d;
  }
};

// y = f(a): TNet's <recurrent> with a sigmoid, Kaldi's RecurrentComponent with tanh.
template <class T>
struct SimpleCell : CellRows<T> {
  static constexpr int kGates = 1;
  using Gates = std::array<float, kGates>;
  using Constants = float;  // The bias.
  using Saved = float;      // y.

  Activation activation;
  float diff_clip;

  NNET_INLINE Constants ConstantsOf(int c) const { return this->bias[c]; }
  NNET_INLINE float StateBefore(int /*row*/, int /*c*/) const { return 0; }
  NNET_INLINE bool OutputIsAtMostOne() const { return IsBounded(activation); }

  NNET_INLINE float Forward(bool is_frame, Constants b, const Gates& a, float& /*carried*/,
                            Saved& saved) const {
    const float y = Activate(activation, a[0] + b);
    return saved = is_frame ? y : 0.0F;
  }

  NNET_INLINE void Save(int row, int c, Saved y) const { this->gates(row, c) = y; }
  NNET_INLINE Saved Recall(int row, int c) const { return this->gates(row, c); }

  // As in Kaldi, dy is clipped at every time step but the batch's last.
  NNET_INLINE Gates Backward(int row, bool is_frame, Constants /*b*/, Saved y, float dy,
                             float& /*carried*/) const {
    const float limit = row >= this->step->last_step * this->streams ? 0 : diff_clip;
    const float d = Clip(dy, limit) * Slope(activation, y);
    return {is_frame ? d : 0.0F};
  }
};

// Element-wise operations for the stepwise path: one time step, which starts at `first_row`, of every stream.

template <class Cell>
struct CellForward {
  Cell cell;
  int first_row;
  MatrixView<const float> recurrent;  // streams x gates: Wr r'.
  MatrixView<typename Cell::Storage> hidden;
  const FrameRef* rows = nullptr;

  NNET_INLINE void Prepare() { rows = cell.step->rows; }
  NNET_INLINE void operator()(int s, int c) const {
    const int row = first_row + s;
    typename Cell::Gates a;
    for (int k = 0; k < Cell::kGates; ++k) {
      a[k] = cell.gates(row, k * cell.num_cells + c) + recurrent(s, k * cell.num_cells + c);
    }
    float state = cell.StateBefore(row, c);
    typename Cell::Saved saved;
    hidden(row, c) = cell.Forward(rows[row].position.IsFrame(), cell.ConstantsOf(c), a, state, saved);
    cell.Save(row, c, saved);
  }
};

template <class Cell>
struct CellBackward {
  Cell cell;
  int first_row;
  MatrixView<const float> d_hidden;  // streams x cells.
  MatrixView<float> carried;         // Likewise.
  const FrameRef* rows = nullptr;

  NNET_INLINE void Prepare() { rows = cell.step->rows; }
  NNET_INLINE void operator()(int s, int c) const {
    const int row = first_row + s;
    const auto d = cell.Backward(row, rows[row].position.IsFrame(), cell.ConstantsOf(c), cell.Recall(row, c),
                                 d_hidden(s, c), carried(s, c));
    for (int k = 0; k < Cell::kGates; ++k) cell.d_gates(row, k * cell.num_cells + c) = d[k];
  }
};

}  // namespace senone
