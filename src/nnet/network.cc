#include "nnet/network.h"

#include <algorithm>

namespace senone {
namespace {

// The planning pass: an activation goes into the forward product of the layer below it, and its slope into
// the backward product of the layer above.
std::vector<Fusion> PlanFusion(std::span<const Layer> layers) {
  std::vector<Fusion> plan(layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Activation function = TypeOf(layers[i]).activation;
    if (function == Activation::kIdentity) continue;
    if (i > 0 && TypeOf(layers[i - 1]).absorbs_activations) {
      plan[i - 1].after = function;
      plan[i].forward_absorbed = true;
    }
    if (i + 1 < layers.size() && TypeOf(layers[i + 1]).absorbs_activations) {
      plan[i + 1].before = function;
      plan[i].backward_absorbed = true;
    }
  }
  return plan;
}

}  // namespace

Context ContextOf(std::span<const Layer> layers) {
  Context context = Context::kFrame;
  for (const Layer& layer : layers) context = std::max(context, TypeOf(layer).context);
  return context;
}

template <class T>
Network<T>::Network(Device& device, std::span<const Layer> layers)
    : activations_(layers.size() + 1), lowest_trained_(static_cast<int>(layers.size())) {
  const std::vector<Fusion> plan = PlanFusion(layers);
  for (int i = 0; i < std::ssize(layers); ++i) {
    const auto make = std::get<ComponentFactory<T>>(TypeOf(layers[i]).factories);
    components_.push_back(make({device, layers[i], i, plan[i], parameters_, carried_}));
  }
  for (const Parameter& parameter : parameters_) {
    if (parameter.IsTrained()) lowest_trained_ = std::min(lowest_trained_, parameter.LayerIndex());
  }
}

template <class T>
void Network<T>::Save(std::span<Layer> layers) const {
  for (const Parameter& parameter : parameters_)
    layers[parameter.LayerIndex()].tensors[parameter.Name()] = parameter.ToHost();
}

template <class T>
auto Network<T>::Propagate(const Pass& pass, View x) -> View {
  activations_[0] = x;
  for (const auto& component : components_) component->Anticipate(pass);
  for (std::size_t i = 0; i < components_.size(); ++i)
    activations_[i + 1] = components_[i]->Propagate(pass, activations_[i]);
  return activations_.back();
}

template <class T>
void Network<T>::Backpropagate(const Pass& pass, View dy, GradientSink<T>& sink) {
  for (int i = static_cast<int>(components_.size()) - 1; i >= lowest_trained_; --i) {
    dy = components_[i]->Backpropagate(pass, {activations_[i], activations_[i + 1], dy, i > lowest_trained_},
                                       sink);
  }
}

template class Network<float>;
template class Network<Bf16>;

}  // namespace senone
