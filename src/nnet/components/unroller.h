#pragma once

#include "nnet/component.h"

namespace senone {

// The gradients of y(t) = f(Wx x(t) + Wr y(t - 1) + b) when an update follows every frame, as in TNet. With
// d(0) the present frame's error at f's input, d(i) = (Wr' d(i - 1)) f'(y(t - i)) for i = 1 .. K, and the
// gradient of [Wx, Wr, b] is the sum of d(i) [x(t - i); y(t - i - 1); 1]'.
//
// Wr is the present one, but x and y are as they were computed. The d(i) lie in a ring in the same order as
// those, so the K + 1 outer products are one product of two rings.
class Unroller {
 public:
  struct Parameters {
    const Parameter &w_x, &w_r, &bias;
  };

  template <class T>
  Unroller(const Blueprint<T>& plan, Activation activation, float diff_clip)
      : device_(plan.device), activation_(activation), diff_clip_(diff_clip) {
    plan.carried[StateName(plan.index, "recent_inputs")] = &inputs_;
    plan.carried[StateName(plan.index, "recent_outputs")] = &pasts_;
  }

  void Gradients(const Pass& pass, Parameters of, ConstView<float> x, ConstView<float> past,
                 ConstView<float> error, GradientSink<float>& sink) {
    const int terms = pass.online_bptt.value_or(0) + 1, units = error.cols;
    const auto remember = [&](ConstView<float> row, CuMatrix<float>& ring) {
      device_.Apply(1, row.cols, Remember{pass.step, row, ring.Resize(terms, row.cols)});
    };
    remember(x, inputs_);
    remember(past, pasts_);
    remember(error, errors_);
    const MatrixView<float> dy = work_.Resize(2, units).Row(0), unrolled = work_.View().Row(1);
    for (int lag = 1; lag < terms; ++lag) {
      Gemv(device_, 1, Transposed(of.w_r.As<float>()), lag == 1 ? error : unrolled, 0, dy);
      device_.Apply(
          1, units,
          UnrollError{pass.step, lag, activation_, diff_clip_, dy, pasts_.View(), unrolled, errors_.View()});
    }
    sink.Product(of.w_x, errors_.View(), inputs_.View());
    sink.Product(of.w_r, errors_.View(), pasts_.View());
    sink.ColumnSums(of.bias, Terms<float>{errors_.View()});
  }

 private:
  Device& device_;
  Activation activation_;
  float diff_clip_;
  CuMatrix<float> inputs_{device_}, pasts_{device_}, errors_{device_}, work_{device_};
};

}  // namespace senone
