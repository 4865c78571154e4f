#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "nnet/component.h"

namespace senone {

// The most that any of the layers needs to see of an utterance.
Context ContextOf(std::span<const Layer> layers);

// Layers on a device, with their activations stored as T. It may be empty.
template <class T>
class Network {
 public:
  using View = MatrixView<const T>;

  Network(Device& device, std::span<const Layer> layers);

  std::deque<Parameter>& Parameters() { return parameters_; }
  const NamedState& Carried() const { return carried_; }

  // Takes the layers that the network was built from, or ones of the same shapes.
  void Save(std::span<Layer> layers) const;

  View Propagate(const Pass& pass, View x);

  // Follows a Propagate, and goes down as far as the lowest layer that is trained.
  void Backpropagate(const Pass& pass, View dy, GradientSink<T>& sink);

 private:
  std::deque<Parameter> parameters_;
  NamedState carried_;
  std::vector<std::unique_ptr<Component<T>>> components_;
  std::vector<View> activations_;  // The input, then each component's output.
  int lowest_trained_;
};

}  // namespace senone
