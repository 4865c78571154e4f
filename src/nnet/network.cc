#include "nnet/network.h"

#include <algorithm>

#include "base/log.h"

namespace senone {
namespace {

void CheckOneOutput(std::span<const Layer> layers) {
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (!TimingOf(layers[i]).one_output) continue;
    const std::string name = DescribeLayer(i, layers[i].type->name);
    if (!OwnTiming(layers[i]).one_output)
      Fail("{}: a nested network cannot give one output for the whole utterance", name);
    if (TimingOf(layers.first(i)).stride > 1)
      Fail("{} gives one output for the whole utterance, so the network cannot have a stride", name);
    if (!TimingOf(layers.subspan(i + 1)).IsFrameWise())
      Fail("{} gives one output for the whole utterance, so no component above it can look at other frames",
           name);
  }
}

NetworkPlan PlanNetwork(std::span<const Layer> layers, const LayerSet& left_out, SharedParameters* shared) {
  CheckOneOutput(layers);
  NetworkPlan plan{{}, left_out, shared};
  int index = 0;
  for (const Layer* layer : AllLayers(layers)) plan.indices[layer] = index++;
  return plan;
}

}  // namespace

template <class T>
Network<T>::Network(Device& device, std::span<const Layer> layers, const LayerSet& left_out,
                    SharedParameters* shared)
    : chain_(device, layers, PlanNetwork(layers, left_out, shared), parameters_, carried_) {}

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
auto Network<T>::Propagate(const Pass& pass, View x) -> Outputs {
  const Pass& above = chain_.Anticipate(pass);
  return {chain_.Propagate(pass, x), above};
}

template <class T>
void Network<T>::Backpropagate(const Pass& pass, View dy, GradientSink<T>& sink) {
  chain_.Backpropagate(pass, dy, /*needs_dx=*/!pass.initial_states.empty(), sink);
}

template class Network<float>;
template class Network<Bf16>;

}  // namespace senone
