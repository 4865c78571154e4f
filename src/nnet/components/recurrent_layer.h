// All that recurrent components share: the products around the recurrence, in one direction or both.
#pragma once

#include <deque>
#include <string>

#include "base/log.h"
#include "nnet/component.h"
#include "nnet/components/history.h"

namespace senone {

// What stands before the name of a direction's tensor.
inline std::string DirectionPrefix(int direction) { return direction == 0 ? "" : "backward_"; }

inline UpdateRule RecurrentWeightRule(const Layer& layer) {
  return {.coefficient = layer.Setting("LearnRateCoef"),
          .penalized = true,
          .gradient_clip = layer.Setting("GradClip")};
}

inline UpdateRule RecurrentBiasRule(const Layer& layer) {
  return {.coefficient = layer.Setting("BiasLearnRateCoef"), .gradient_clip = layer.Setting("GradClip")};
}

struct RecurrentLayout {
  int directions = 1;      // The second runs backward in time.
  bool reversed = false;   // Whether the first does.
  bool last_only = false;  // Then the last frame has each direction's final output, and the others zeros.
};

// The tensors w_x, w_r and bias, and w_m if the layer has it, are this class's. The rest belongs to `Unit`,
// one direction's cells, which has:
//   LayoutOf(layer)              the layer's RecurrentLayout;
//   Cell, and MakeCell(rows)     the cell of ops/cells.h, given the part that all cells share;
//   Resize, Start, Finish        as History has them, for any state of its own;
//   Gradients(d_gates, sink)     those of its own parameters;
//   Online()                     its Unroller, if it can be trained with an update after every frame.
template <class T, class Unit>
class RecurrentLayer final : public Component<T> {
 public:
  using View = MatrixView<const T>;
  using Cell = typename Unit::Cell;

  explicit RecurrentLayer(const Blueprint<T>& plan)
      : device_(plan.device), index_(plan.index), layout_(Unit::LayoutOf(plan.layer)) {
    for (int d = 0; d < layout_.directions; ++d)
      directions_.emplace_back(plan, d, d == 1 || layout_.reversed);
  }

  void Anticipate(const Pass& pass) override {
    recurrence_ = {pass.shape, NumDirections(), {}, &workspace_, pass.training};
    initial_ = {};
    if (const auto given = pass.initial_states.find(index_); given != pass.initial_states.end()) {
      if (directions_.back().reversed) Fail("a layer that runs backward in time takes no initial state");
      initial_ = given->second;
      recurrence_.shape.continues = true;
    }
    for (int d = 0; d < NumDirections(); ++d) recurrence_.sweeps[d] = directions_[d].Lay(pass);
    recurrence_.sweeps[0].cell.d_initial_state = initial_.d_cells;
    device_.Aside([&] {
      for (Direction& direction : directions_) direction.output.Start(pass, initial_.output);
      device_.Recur(RecurrencePhase::kPrepare, recurrence_);
      for (Direction& direction : directions_) direction.unit.Start(pass, initial_.cells);
    });
  }

  View Propagate(const Pass& pass, View x) override {
    const bool sliced = directions_[0].gates.View().rows < x.rows;
    recurrence_.input = sliced ? x : View{};
    device_.SideBySide(NumDirections(), [&](int d) {
      const View w_x = recurrence_.input_weights[d] = directions_[d].w_x.template As<T>();
      if (!sliced) Gemm(device_, AsIs(x), Transposed(w_x), Store<float>{directions_[d].gates.View()});
    });
    device_.Join();
    device_.Recur(RecurrencePhase::kForward, recurrence_);
    for (Direction& direction : directions_) {
      direction.output.Finish(pass);
      direction.unit.Finish(pass);
    }
    if (NumDirections() == 1 && !layout_.last_only) return directions_[0].output.Rows();
    const MatrixView<T> y = y_.Resize(x.rows, NumDirections() * directions_[0].output.Rows().cols);
    device_.SideBySide(NumDirections(), [&](int d) {
      const View output = directions_[d].output.Rows();
      if (!layout_.last_only) return Copy(device_, output, ShareOf(y, d));
      device_.Apply(
          output.rows, output.cols,
          KeepOneEnd<T>{pass.step, pass.shape, directions_[d].reversed, false, output, ShareOf(y, d)});
    });
    return y;
  }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) override {
    for (int d = 0; d < NumDirections(); ++d)
      directions_[d].LayBackward(pass, ShareOf(b.dy, d), layout_.last_only, recurrence_.sweeps[d]);
    device_.Recur(RecurrencePhase::kBackward, recurrence_);
    if (initial_.d_output) {
      Gemm(device_, AsIs(directions_[0].d_gates.View().Rows(0, pass.shape.streams)),
           AsIs(directions_[0].w_r.template As<T>()), Store<float>{initial_.d_output});
    }
    if (pass.online_bptt) {
      PassDown(b);
      directions_[0].OnlineGradients(pass, b.x, sink);
      return dx_.View();
    }
    device_.Aside([&] {
      device_.Recur(RecurrencePhase::kComplete, recurrence_);
      for (Direction& direction : directions_) direction.RecurrentGradients(sink);
    });
    PassDown(b);
    for (Direction& direction : directions_) sink.Product(direction.w_x, direction.d_gates.View(), b.x);
    return dx_.View();
  }

 private:
  struct Direction {
    Direction(const Blueprint<T>& plan, int d, bool is_reversed)
        : device(plan.device),
          reversed(is_reversed),
          w_x(plan.Weights(DirectionPrefix(d) + "w_x", RecurrentWeightRule(plan.layer))),
          w_r(plan.Weights(DirectionPrefix(d) + "w_r", RecurrentWeightRule(plan.layer))),
          w_m(plan.layer.tensors.contains("w_m")
                  ? &plan.Weights(DirectionPrefix(d) + "w_m", RecurrentWeightRule(plan.layer))
                  : nullptr),
          bias(plan.Vector(DirectionPrefix(d) + "bias", RecurrentBiasRule(plan.layer))),
          num_cells(w_r.Rows() / Cell::kGates),
          unit(plan, d, reversed, num_cells),
          output(plan, "carried_output", w_r.Cols(), reversed) {}

    // Sizes the matrices of the forward pass.
    Sweep<Cell> Lay(const Pass& pass) {
      constexpr int kSliceRows = 192;  // See Recurrence::input.
      const int streams = pass.shape.streams;
      const int most_steps =
          pass.training || device.IsGpu() ? pass.shape.steps : std::max(1, kSliceRows / streams);
      const int rows = std::min(pass.shape.steps, most_steps) * streams;
      output.Resize(pass.shape);
      unit.Resize(pass.shape);
      const CellRows<T> shared{pass.step,
                               num_cells,
                               streams,
                               reversed ? streams : -streams,
                               gates.Resize(rows, Cell::kGates * num_cells),
                               {},
                               bias.Values()};
      return {unit.MakeCell(shared),
              w_r.As<T>(),
              w_m != nullptr ? w_m->As<T>() : View{},
              w_m != nullptr ? hidden.Resize(rows, num_cells) : output.Rows(),
              output.Rows(),
              {},
              {}};
    }

    void LayBackward(const Pass& pass, View dy, bool last_only, Sweep<Cell>& sweep) {
      sweep.cell.d_gates = d_gates.Resize(dy.rows, Cell::kGates * num_cells);
      if (w_m != nullptr) sweep.d_output = d_output.Resize(dy.rows, dy.cols);
      sweep.d_above = dy;
      if (last_only) {
        device.Apply(
            dy.rows, dy.cols,
            KeepOneEnd<T>{pass.step, pass.shape, false, reversed, dy, own_dy.Resize(dy.rows, dy.cols)});
        sweep.d_above = own_dy.View();
      } else if (!dy.IsAligned(8)) {  // Tensor cores want rows that start on 16 bytes.
        Copy(device, dy, own_dy.Resize(dy.rows, dy.cols));
        sweep.d_above = own_dy.View();
      }
    }

    // All but w_x's, which must wait until the derivative has been passed down.
    void RecurrentGradients(GradientSink<T>& sink) {
      sink.Product(w_r, d_gates.View(), output.PastRows());
      if (w_m != nullptr) sink.Product(*w_m, d_output.View(), hidden.View());
      sink.ColumnSums(bias, Terms<T>{d_gates.View()});
      unit.Gradients(d_gates.View(), sink);
    }

    void OnlineGradients(const Pass& pass, View x, GradientSink<T>& sink) {
      if constexpr (std::is_same_v<T, float> && requires { unit.Online(); }) {
        unit.Online().Gradients(pass, {w_x, w_r, bias}, x, output.PastRows(), d_gates.View(), sink);
      } else {
        throw std::logic_error("online training was planned for a layer that has none");
      }
    }

    Device& device;
    bool reversed;
    const Parameter &w_x, &w_r, *w_m, &bias;
    int num_cells;
    Unit unit;
    History<T> output;
    CuMatrix<float> gates{device};
    CuMatrix<T> hidden{device}, d_gates{device}, d_output{device}, own_dy{device};
  };

  void PassDown(const Backward<T>& b) {
    for (int d = 0; b.needs_dx && d < NumDirections(); ++d) {
      const MatrixView<T> dx = dx_.Resize(b.x.rows, b.x.cols);
      Gemm(device_, AsIs(directions_[d].d_gates.View()), AsIs(directions_[d].w_x.template As<T>()),
           Store<T>{.out = dx, .addend = d == 0 ? View{} : dx});
    }
  }

  int NumDirections() const { return static_cast<int>(directions_.size()); }

  template <class U>
  MatrixView<U> ShareOf(MatrixView<U> all, int direction) const {
    return all.Cols(direction * all.cols / NumDirections(), all.cols / NumDirections());
  }

  Device& device_;
  int index_;
  RecurrentLayout layout_;
  InitialState initial_;
  std::deque<Direction> directions_;
  DeviceMemory workspace_{device_};
  Recurrence<Cell> recurrence_{};
  CuMatrix<T> y_{device_}, dx_{device_};
};

}  // namespace senone
