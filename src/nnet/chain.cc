#include "nnet/chain.h"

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

template <class T>
Chain<T>::Chain(Device& device, std::span<const Layer> layers, const NetworkPlan& network,
                std::deque<Parameter>& parameters, NamedState& carried)
    : device_(device), lowest_trained_(static_cast<int>(layers.size())) {
  if (!layers.empty() && network.left_out.contains(&layers.back())) layers = layers.first(layers.size() - 1);
  activations_.resize(layers.size() + 1);
  const std::vector<Fusion> plan = PlanFusion(layers);
  for (int i = 0; i < std::ssize(layers); ++i) {
    const auto earlier = std::ssize(parameters);
    const auto make = std::get<ComponentFactory<T>>(TypeOf(layers[i]).factories);
    components_.push_back(
        make({device, layers[i], network.indices.at(&layers[i]), plan[i], parameters, carried, network}));
    if (std::any_of(parameters.begin() + earlier, parameters.end(), std::mem_fn(&Parameter::IsTrained)))
      lowest_trained_ = std::min(lowest_trained_, i);
  }
}

// Tensor cores want rows that start on 16 bytes.
template <class T>
auto Chain<T>::Aligned(View view, CuMatrix<T>& room) -> View {
  if (components_.empty() || view.IsAligned(16 / sizeof(T))) return view;
  Copy(device_, view, room.Resize(view.rows, view.cols));
  return room.View();
}

template <class T>
void Chain<T>::Anticipate(const Pass& pass) {
  for (const auto& component : components_) component->Anticipate(pass);
}

template <class T>
auto Chain<T>::Propagate(const Pass& pass, View x) -> View {
  activations_[0] = Aligned(x, aligned_x_);
  for (std::size_t i = 0; i < components_.size(); ++i)
    activations_[i + 1] = components_[i]->Propagate(pass, activations_[i]);
  return activations_.back();
}

template <class T>
auto Chain<T>::Backpropagate(const Pass& pass, View dy, bool needs_dx, GradientSink<T>& sink) -> View {
  const int lowest = needs_dx ? 0 : lowest_trained_;
  if (lowest < std::ssize(components_)) dy = Aligned(dy, aligned_dy_);
  for (int i = static_cast<int>(components_.size()) - 1; i >= lowest; --i) {
    dy = components_[i]->Backpropagate(
        pass, {activations_[i], activations_[i + 1], dy, needs_dx || i > lowest}, sink);
  }
  return dy;
}

template class Chain<float>;
template class Chain<Bf16>;

}  // namespace senone
