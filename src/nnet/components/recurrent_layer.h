// All that recurrent components share: the products around the recurrence, in one direction or both.
#pragma once

#include <deque>
#include <string>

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

// The tensors w_x, w_r and bias, and w_m if the layer has it, are this class's. The rest belongs to `Unit`,
// one direction's cells, which has:
//   Cell, and MakeCell(rows)     the cell of ops/cells.h, given the part that all cells share;
//   Resize, Start, Finish        as History has them, for any state of its own;
//   Gradients(d_gates, sink)     those of its own parameters;
//   Online()                     its Unroller, if it can be trained with an update after every frame.
template <class T, class Unit>
class RecurrentLayer final : public Component<T> {
 public:
  using View = MatrixView<const T>;
  using Cell = typename Unit::Cell;

  explicit RecurrentLayer(const Blueprint<T>& plan) : device_(plan.device) {
    for (int d = 0; d < 2 && plan.layer.tensors.contains(DirectionPrefix(d) + "w_x"); ++d)
      directions_.emplace_back(plan, d);
  }

  void Anticipate(const Pass& pass) override {
    recurrence_ = {pass.shape, NumDirections(), {}, &workspace_, pass.training};
    for (int d = 0; d < NumDirections(); ++d) recurrence_.sweeps[d] = directions_[d].Lay(pass);
    device_.Aside([&] {
      for (Direction& direction : directions_) direction.output.Start(pass);
      device_.Recur(RecurrencePhase::kPrepare, recurrence_);
      for (Direction& direction : directions_) direction.unit.Start(pass);
    });
  }

  View Propagate(const Pass& pass, View x) override {
    device_.SideBySide(NumDirections(), [&](int d) {
      Gemm(device_, AsIs(x), Transposed(directions_[d].w_x.template As<T>()),
           Store<float>{directions_[d].gates.View()});
    });
    device_.Join();
    device_.Recur(RecurrencePhase::kForward, recurrence_);
    for (Direction& direction : directions_) {
      direction.output.Finish(pass);
      direction.unit.Finish(pass);
    }
    if (NumDirections() == 1) return directions_[0].output.Rows();
    const MatrixView<T> y = y_.Resize(x.rows, 2 * directions_[0].output.Rows().cols);
    device_.SideBySide(2, [&](int d) { Copy(device_, directions_[d].output.Rows(), Half(y, d)); });
    return y;
  }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) override {
    for (int d = 0; d < NumDirections(); ++d) {
      directions_[d].LayBackward(NumDirections() == 1 ? b.dy : Half(b.dy, d), recurrence_.sweeps[d]);
    }
    device_.Recur(RecurrencePhase::kBackward, recurrence_);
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
    Direction(const Blueprint<T>& plan, int d)
        : device(plan.device),
          reversed(d == 1),
          w_x(plan.Weights(DirectionPrefix(d) + "w_x", RecurrentWeightRule(plan.layer))),
          w_r(plan.Weights(DirectionPrefix(d) + "w_r", RecurrentWeightRule(plan.layer))),
          w_m(plan.layer.tensors.contains("w_m")
                  ? &plan.Weights(DirectionPrefix(d) + "w_m", RecurrentWeightRule(plan.layer))
                  : nullptr),
          bias(plan.Vector(DirectionPrefix(d) + "bias", RecurrentBiasRule(plan.layer))),
          num_cells(w_r.Rows() / Cell::kGates),
          unit(plan, d, num_cells),
          output(plan, "carried_output", w_r.Cols(), reversed) {}

    // Sizes the matrices of the forward pass.
    Sweep<Cell> Lay(const Pass& pass) {
      const int rows = pass.shape.Rows(), streams = pass.shape.streams;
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

    void LayBackward(View dy, Sweep<Cell>& sweep) {
      sweep.cell.d_gates = d_gates.Resize(dy.rows, Cell::kGates * num_cells);
      if (w_m != nullptr) sweep.d_output = d_output.Resize(dy.rows, dy.cols);
      sweep.d_above = dy;
      if (reversed && dy.cols % 8 != 0) {  // Tensor cores want rows that start on 16 bytes.
        Copy(device, dy, aligned_dy.Resize(dy.rows, dy.cols));
        sweep.d_above = aligned_dy.View();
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
    CuMatrix<T> hidden{device}, d_gates{device}, d_output{device}, aligned_dy{device};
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
  static MatrixView<U> Half(MatrixView<U> both, int direction) {
    return both.Cols(direction * both.cols / 2, both.cols / 2);
  }

  Device& device_;
  std::deque<Direction> directions_;
  DeviceMemory workspace_{device_};
  Recurrence<Cell> recurrence_{};
  CuMatrix<T> y_{device_}, dx_{device_};
};

}  // namespace senone
