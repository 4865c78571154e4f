// SparseLinearity, from TNet: y = W x + b, where training keeps W at 0 wherever its mask is 0.
#include <cmath>

#include "nnet/components/affine.h"

namespace senone {
namespace {

template <class T>
std::unique_ptr<Component<T>> MakeMaskedAffine(const Blueprint<T>& plan) {
  const auto mask = std::make_shared<CuMatrix<float>>(plan.device, plan.layer.tensors.at("mask"));
  return MakeAffine(plan, [&device = plan.device, mask](const Parameter& weights) {
    device.Apply(weights.Rows(), weights.Cols(), MaskWeights{weights.Master(), mask->View()});
  });
}

// As when TNet saves one: small weights become 0, and are masked out for good.
void Prune(Layer& layer) {
  constexpr float kSmallest = 0.001F;
  std::vector<float>&weights = layer.tensors.at("linearity").values, &mask = layer.tensors.at("mask").values;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (std::abs(weights[i]) < kSmallest) weights[i] = mask[i] = 0;
  }
}

std::vector<TensorSpec> MaskedTensors(const Layer& layer) {
  std::vector<TensorSpec> specs = AffineTensors(layer, layer.output_dim, layer.input_dim);
  specs.push_back({"mask", layer.output_dim, layer.input_dim, Uniform(1, 0), false});
  return specs;
}

}  // namespace

std::vector<ComponentType> SparseLinearityTypes() {
  ComponentType type{
      {.name = "SparseLinearity", .in_kaldi = false, .settings = AffineSettings(), .tensors = MaskedTensors},
      {MakeMaskedAffine<float>, MakeMaskedAffine<Bf16>}};
  type.absorbs.activations = true;
  type.after_training = Prune;
  return {type};
}

}  // namespace senone
