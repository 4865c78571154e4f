#pragma once

#include <deque>
#include <span>

#include "nnet/chain.h"

namespace senone {

// The most that any of the layers, nested ones included, needs to see of an utterance.
Context ContextOf(std::span<const Layer> layers);
inline Context ContextOf(const Layer& layer) { return ContextOf(std::span(&layer, 1)); }

// Whether it, or a layer nested in it, goes through the frames one by one.
bool IsRecurrent(const Layer& layer);

// Layers on a device, with their activations stored as T. It may be empty.
template <class T>
class Network {
 public:
  using View = MatrixView<const T>;

  // `left_out` has layers, at any depth, whose work is done elsewhere. Each is the last of its own network.
  Network(Device& device, std::span<const Layer> layers, const LayerSet& left_out = {},
          SharedParameters* shared = nullptr);

  std::deque<Parameter>& Parameters() { return parameters_; }
  const NamedState& Carried() const { return carried_; }

  // Takes the layers that the network was built from, or ones of the same shapes.
  void Save(std::span<Layer> layers) const;

  View Propagate(const Pass& pass, View x);

  // Follows a Propagate, and goes down as far as the lowest layer that is trained, or all the way for the
  // gradients of initial states.
  void Backpropagate(const Pass& pass, View dy, GradientSink<T>& sink);

 private:
  std::deque<Parameter> parameters_;
  NamedState carried_;
  Chain<T> chain_;
};

}  // namespace senone
