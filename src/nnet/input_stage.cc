#include "nnet/input_stage.h"

#include <algorithm>
#include <vector>

namespace senone {
namespace {

std::vector<float> Repeated(const std::vector<float>& values, std::size_t times) {
  std::vector<float> repeated;
  for (; times > 0; --times) repeated.insert(repeated.end(), values.begin(), values.end());
  return repeated;
}

}  // namespace

bool FitsInputStage(std::span<const Layer> layers, bool rows_are_strided) {
  const auto splices = std::ranges::count_if(layers, [](const Layer& layer) { return layer.type->splices; });
  // Dropout does nothing outside training, and a feature transform is never trained.
  const auto others = std::ranges::count_if(layers, [](const Layer& layer) {
    return layer.Is("AddShift") || layer.Is("Rescale") || layer.Is("Dropout");
  });
  return splices <= 1 && splices + others == std::ssize(layers) &&
         (rows_are_strided || TimingOf(layers).stride == 1);
}

template <class T>
InputStage<T>::InputStage(Device& device, int feature_dim, std::span<const Layer> layers) : device_(device) {
  // The layers so far give spliced * scale + shift.
  std::vector<int> offsets = {0};
  std::vector<float> scale(feature_dim, 1), shift(feature_dim, 0);
  for (const Layer& layer : layers) {
    if (layer.type->splices) {
      offsets = layer.indices;
      scale = Repeated(scale, offsets.size());
      shift = Repeated(shift, offsets.size());
    } else if (layer.Is("AddShift")) {
      std::ranges::transform(shift, layer.tensors.at("shift").values, shift.begin(), std::plus());
    } else if (layer.Is("Rescale")) {
      std::ranges::transform(shift, layer.tensors.at("scale").values, shift.begin(), std::multiplies());
      std::ranges::transform(scale, layer.tensors.at("scale").values, scale.begin(), std::multiplies());
    }
  }
  gather_ = {nullptr,     offsets_.Upload(offsets), static_cast<int>(offsets.size()),
             feature_dim, scale_.Upload(scale),     shift_.Upload(shift),
             {}};
}

template <class T>
MatrixView<const T> InputStage<T>::Gather(const Pass& pass) {
  gather_.step = pass.step;
  gather_.out = batch_.Resize(pass.shape.Rows(), gather_.num_offsets * gather_.feature_dim);
  device_.Apply(pass.shape.Rows() * gather_.num_offsets, gather_.feature_dim, gather_);
  return gather_.out;
}

template class InputStage<float>;
template class InputStage<Bf16>;

}  // namespace senone
