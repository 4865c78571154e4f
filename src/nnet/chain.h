#pragma once

#include <memory>
#include <span>
#include <vector>

#include "nnet/component.h"

namespace senone {

// Components that each feed the next: a whole network, or one that is nested in a component. It may be empty.
template <class T>
class Chain {
 public:
  using View = MatrixView<const T>;

  Chain(Device& device, std::span<const Layer> layers, const NetworkPlan& network,
        std::deque<Parameter>& parameters, NamedState& carried);

  // One of the networks that are nested in the plan's layer.
  Chain(const Blueprint<T>& plan, const Model& nested)
      : Chain(plan.device, nested.layers, plan.network, plan.parameters, plan.carried) {}

  // As Component has them. The matrices may be any columns of wider ones.
  void Anticipate(const Pass& pass);
  View Propagate(const Pass& pass, View x);

  // Without `needs_dx`, it goes down only as far as the lowest layer that is trained.
  View Backpropagate(const Pass& pass, View dy, bool needs_dx, GradientSink<T>& sink);

 private:
  View Aligned(View view, CuMatrix<T>& room);

  Device& device_;
  std::vector<std::unique_ptr<Component<T>>> components_;
  std::vector<View> activations_;  // The input, then each component's output.
  int lowest_trained_;
  CuMatrix<T> aligned_x_{device_}, aligned_dy_{device_};
};

}  // namespace senone
