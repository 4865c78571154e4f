#include "train/online_run.h"

#include <algorithm>

namespace senone {
namespace {

MatrixView<float> AsColumn(MatrixView<float> row) { return {row.data, row.cols, 1, 1}; }

// Those of one layer.
std::array<SgdStep, OnlineLayer::kParts> StepsOf(int layer, const std::deque<Parameter>& parameters,
                                                 const Optimizer<float>& optimizer) {
  std::array<SgdStep, OnlineLayer::kParts> steps{};
  for (const Parameter& parameter : parameters) {
    if (parameter.LayerIndex() != layer) continue;
    steps[parameter.Name() == "bias"  ? 2
          : parameter.Name() == "w_r" ? 1
                                      : 0] = optimizer.SgdStepFor(parameter);
  }
  steps[2].weights = {AsColumn(steps[2].weights.whole)};
  steps[2].velocity = AsColumn(steps[2].velocity);
  return steps;
}

}  // namespace

std::optional<OnlineStack> PlanOnlineStack(std::span<const Layer> layers, Network<float>& network,
                                           const Optimizer<float>& optimizer, int bptt) {
  const auto limits_norm = [](const Parameter& parameter) { return parameter.Rule().max_norm > 0; };
  if (layers.empty() || optimizer.StoresGradients() || std::ranges::any_of(network.Parameters(), limits_norm))
    return std::nullopt;
  OnlineStack stack{};
  for (int i = 0; i < std::ssize(layers); ++i) {
    const Layer& layer = layers[i];
    if (const Activation function = TypeOf(layer).activation;
        function != Activation::kIdentity && i > 0 && layers[i - 1].Is("AffineTransform")) {
      stack.layers[stack.num_layers - 1].activation = function;
      continue;
    }
    const Activation recurrent = TypeOf(layer).unrolled_activation;
    if ((recurrent == Activation::kIdentity && !layer.Is("AffineTransform")) ||
        stack.num_layers == OnlineStack::kMostLayers) {
      return std::nullopt;
    }
    OnlineLayer& online = stack.layers[stack.num_layers++];
    online = {StepsOf(i, network.Parameters(), optimizer), recurrent};
    if (recurrent == Activation::kIdentity) continue;
    const auto state = [&](std::string_view name, int rows, int cols) {
      return network.Carried().at(StateName(i, name))->Resize(rows, cols);
    };
    online.diff_clip = layer.Setting("DiffClip");
    online.rings = {state("recent_inputs", bptt + 1, layer.input_dim),
                    state("recent_outputs", bptt + 1, layer.output_dim)};
    online.last_output = state("carried_output", 1, layer.output_dim);
  }
  return stack;
}

}  // namespace senone
