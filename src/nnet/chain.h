#pragma once

#include <memory>
#include <span>
#include <vector>

#include "nnet/derived_rows.h"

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

  // As Component has them. The matrices may be any columns of wider ones. Anticipate returns the pass that
  // describes the outputs, which differs from its argument above a stride.
  const Pass& Anticipate(const Pass& pass);
  View Propagate(const Pass& pass, View x, Addend<T> addend = {});

  // Without `needs_dx`, it goes down only as far as the lowest layer that is trained.
  View Backpropagate(const Pass& pass, View dy, bool needs_dx, GradientSink<T>& sink, Addend<T> addend = {});

 private:
  struct Link {
    std::unique_ptr<Component<T>> component;
    Fusion fusion;
    Absorbs absorbs;
    int stride;
    DerivedRows rows_above;  // These two are for a stride above 1.
    std::optional<Pass> pass_above = {};
    const Pass* pass_below = nullptr;  // Null if it is the chain's own.
    View x = {}, y = {};
  };

  View Aligned(View view, CuMatrix<T>& room);
  View Added(View view, Addend<T> addend, CuMatrix<T>& room);

  Device& device_;
  std::vector<Link> links_;
  int lowest_trained_, last_to_write_ = 0;
  CuMatrix<T> aligned_x_{device_}, aligned_dy_{device_}, sum_y_{device_}, sum_dx_{device_};
};

}  // namespace senone
