#include "nnet/network.h"

#include <algorithm>

namespace senone {
namespace {

NetworkPlan PlanNetwork(std::span<const Layer> layers, const LayerSet& left_out) {
  NetworkPlan plan{{}, left_out};
  int index = 0;
  for (const Layer* layer : AllLayers(layers)) plan.indices[layer] = index++;
  return plan;
}

}  // namespace

Context ContextOf(std::span<const Layer> layers) {
  Context context = Context::kFrame;
  for (const Layer* layer : AllLayers(layers)) context = std::max(context, TypeOf(*layer).context);
  return context;
}

template <class T>
Network<T>::Network(Device& device, std::span<const Layer> layers, const LayerSet& left_out)
    : chain_(device, layers, PlanNetwork(layers, left_out), parameters_, carried_) {}

template <class T>
void Network<T>::Save(std::span<Layer> layers) const {
  const std::vector<Layer*> all = AllLayers(layers);
  std::set<Layer*> trained;
  for (const Parameter& parameter : parameters_) {
    Layer* layer = all[parameter.LayerIndex()];
    layer->tensors[parameter.Name()] = parameter.ToHost();
    if (parameter.IsTrained()) trained.insert(layer);
  }
  for (Layer* layer : trained) {
    if (const auto finish = TypeOf(*layer).after_training) finish(*layer);
  }
}

template <class T>
auto Network<T>::Propagate(const Pass& pass, View x) -> View {
  chain_.Anticipate(pass);
  return chain_.Propagate(pass, x);
}

template <class T>
void Network<T>::Backpropagate(const Pass& pass, View dy, GradientSink<T>& sink) {
  chain_.Backpropagate(pass, dy, /*needs_dx=*/false, sink);
}

template class Network<float>;
template class Network<Bf16>;

}  // namespace senone
