#pragma once

#include <deque>
#include <span>

#include "nnet/chain.h"

namespace senone {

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

  // A matrix and the pass that describes its rows. That lasts until the next call, or as long as the
  // argument.
  struct Outputs {
    View values;
    const Pass& pass;
  };
  Outputs Propagate(const Pass& pass, View x);

  // Follows a Propagate, and goes down as far as the lowest layer that is trained, or all the way for the
  // gradients of initial states.
  void Backpropagate(const Pass& pass, View dy, GradientSink<T>& sink);

 private:
  std::deque<Parameter> parameters_;
  NamedState carried_;
  Chain<T> chain_;
};

}  // namespace senone
