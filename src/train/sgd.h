#pragma once

#include <deque>
#include <map>
#include <variant>

#include "nnet/parameter.h"

namespace senone {

struct SgdOptions {
  float momentum = 0;
  float l1_penalty = 0;
  float l2_penalty = 0;
};

// Stochastic gradient descent (see SgdStep). No gradient is stored: the update is the epilogue of the product
// or sum that forms it, and runs beside the backward pass of the layers below.
template <class T>
class Sgd final : public GradientSink<T> {
 public:
  Sgd(Device& device, const std::deque<Parameter>& parameters, const SgdOptions& options,
      const StepValues* step)
      : device_(device), options_(options), step_(step) {
    for (const Parameter& parameter : parameters) {
      if (options.momentum == 0 || !parameter.IsTrained()) continue;
      velocities_.try_emplace(&parameter, device, parameter.Master().rows, parameter.Master().cols);
    }
  }

  void ForgetMomentum() {
    for (auto& [parameter, velocity] : velocities_) SetAll(device_, velocity.View(), 0);
  }

  void Product(const Parameter& weights, MatrixView<const T> dy, MatrixView<const T> x) override {
    if (!weights.IsTrained()) return;
    device_.Aside([&] {
      Gemm(device_, Transposed(dy), AsIs(x), StepFor(weights));
      if (const float limit = weights.Rule().max_norm; limit > 0) {
        device_.ApplyToRows(dy.cols, x.cols, LimitRowNorm{weights.Master(), weights.Narrow(), limit});
      }
    });
  }

  void ColumnSums(const Parameter& vector, const AnyTerms& terms) override {
    if (!vector.IsTrained()) return;
    device_.Aside([&] {
      std::visit([&](const auto& typed) { ReduceEachColumn(device_, Reducer::kSum, typed, StepFor(vector)); },
                 terms);
    });
  }

 private:
  SgdStep StepFor(const Parameter& parameter) const {
    const UpdateRule& rule = parameter.Rule();
    const auto velocity = velocities_.find(&parameter);
    return {.weights = parameter.Master(),
            .narrow = parameter.Narrow(),
            .velocity = velocity == velocities_.end() ? MatrixView<float>{} : velocity->second.View(),
            .step = step_,
            .coefficient = rule.coefficient,
            .momentum = options_.momentum,
            .clip = rule.gradient_clip,
            .l1 = rule.penalized ? options_.l1_penalty : 0,
            .l2 = rule.penalized ? options_.l2_penalty : 0};
  }

  Device& device_;
  SgdOptions options_;
  const StepValues* step_;
  std::map<const Parameter*, CuMatrix<float>> velocities_;
};

}  // namespace senone
