#include "nnet/chain.h"

#include <algorithm>

namespace senone {
namespace {

// The planning pass. An activation goes into the forward product of the layer below it, and its slope into
// the backward pass of the layer above. A dropout goes into the layer below it, both ways.
std::vector<Fusion> PlanFusion(std::span<const Layer> layers, const NetworkPlan& network) {
  std::vector<Fusion> plan(layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Absorbs below = i > 0 ? TypeOf(layers[i - 1]).absorbs : Absorbs{};
    const Absorbs above = i + 1 < layers.size() ? TypeOf(layers[i + 1]).absorbs : Absorbs{};
    if (layers[i].Is("Dropout") && below.dropout) {
      plan[i - 1].dropout = DropoutRule::Of(layers[i], network.indices.at(&layers[i]));
      plan[i].forward_absorbed = plan[i].backward_absorbed = true;
    }
    const Activation function = TypeOf(layers[i]).activation;
    if (function == Activation::kIdentity) continue;
    if (below.activations) {
      plan[i - 1].after = function;
      plan[i].forward_absorbed = true;
    }
    if (above.activations || (above.relu_slope && function == Activation::kRelu)) {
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
  const std::vector<Fusion> plan = PlanFusion(layers, network);
  for (int i = 0; i < std::ssize(layers); ++i) {
    const auto earlier = std::ssize(parameters);
    const auto make = std::get<ComponentFactory<T>>(TypeOf(layers[i]).factories);
    links_.push_back(
        {make({device, layers[i], network.indices.at(&layers[i]), plan[i], parameters, carried, network}),
         plan[i], TypeOf(layers[i]).absorbs, OwnTiming(layers[i]).stride, DerivedRows(device)});
    if (std::any_of(parameters.begin() + earlier, parameters.end(), std::mem_fn(&Parameter::IsTrained)))
      lowest_trained_ = std::min(lowest_trained_, i);
    if (!plan[i].forward_absorbed) last_to_write_ = i;
  }
}

// Tensor cores want rows that start on 16 bytes.
template <class T>
auto Chain<T>::Aligned(View view, CuMatrix<T>& room) -> View {
  if (links_.empty() || view.IsAligned(16 / sizeof(T))) return view;
  Copy(device_, view, room.Resize(view.rows, view.cols));
  return room.View();
}

template <class T>
auto Chain<T>::Added(View view, Addend<T> addend, CuMatrix<T>& room) -> View {
  if (!addend.values) return view;
  MapElements(
      device_, view,
      Store<T>{
          .out = room.Resize(view.rows, view.cols), .addend = addend.values, .addend_scale = addend.scale});
  return room.View();
}

template <class T>
const Pass& Chain<T>::Anticipate(const Pass& pass) {
  const Pass* here = &pass;
  for (Link& link : links_) {
    link.component->Anticipate(*here);
    if (link.stride > 1) here = &link.pass_above.emplace(link.rows_above.Strided(*here, link.stride));
  }
  return *here;
}

template <class T>
auto Chain<T>::Propagate(const Pass& pass, View x, Addend<T> addend) -> View {
  x = Aligned(x, aligned_x_);
  const Pass* here = &pass;
  for (int i = 0; Link& link : links_) {
    link.x = x;
    if (i++ == last_to_write_ && addend.values && link.absorbs.addend_forward) {
      x = link.component->PropagateAndAdd(*here, x, std::exchange(addend, {}));
    } else if (!link.fusion.forward_absorbed) {
      x = link.component->Propagate(*here, x);
    }
    link.y = x;
    link.pass_below = here == &pass ? nullptr : here;
    if (link.pass_above) here = &*link.pass_above;
  }
  return Added(x, addend, sum_y_);
}

template <class T>
auto Chain<T>::Backpropagate(const Pass& pass, View dy, bool needs_dx, GradientSink<T>& sink,
                             Addend<T> addend) -> View {
  const int lowest = needs_dx ? 0 : lowest_trained_;
  if (!needs_dx) addend = {};
  if (lowest < std::ssize(links_)) dy = Aligned(dy, aligned_dy_);
  for (int i = static_cast<int>(links_.size()) - 1; i >= lowest; --i) {
    const Link& link = links_[i];
    if (link.fusion.backward_absorbed) continue;
    const bool adds = i == 0 && link.absorbs.addend_backward;
    dy = link.component->Backpropagate(
        link.pass_below != nullptr ? *link.pass_below : pass,
        {link.x, link.y, dy, needs_dx || i > lowest, adds ? std::exchange(addend, {}) : Addend<T>{}}, sink);
  }
  return Added(dy, addend, sum_dx_);
}

template class Chain<float>;
template class Chain<Bf16>;

}  // namespace senone
