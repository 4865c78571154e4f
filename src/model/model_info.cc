#include "model/model_info.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "model/kaldi/kaldi_format.h"

namespace senone {
namespace {

std::string Statistics(const std::vector<float>& values) {
  const auto [min, max] = std::ranges::minmax(values);
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  return fmt::format("( min {:g}, max {:g}, mean {:g}, stddev {:g} )", min, max, mean,
                     std::sqrt(squares / count));
}

std::string Details(const Layer& layer) {
  std::vector<std::string> settings;
  for (const SettingSpec& spec : layer.type->settings) {
    if (spec.use == SettingSpec::kPrototypeOnly) continue;
    settings.push_back(fmt::format("<{}> {}", spec.name, layer.Setting(spec.name)));
  }
  std::string text = settings.empty() ? "" : fmt::format("  {}\n", fmt::join(settings, " "));
  if (layer.type->has_indices) text += fmt::format("  frame_offsets [ {} ]\n", fmt::join(layer.indices, " "));
  for (const TensorSpec& spec : CheckedTensorSpecs(layer)) {
    text += fmt::format("  {} {}\n", spec.name, Statistics(layer.tensors.at(spec.name).values));
  }
  return text;
}

}  // namespace

std::string ModelInfo(const Model& model, const Catalog& catalog) {
  std::string components;
  std::size_t parameters = 0, number = 0;
  for (const Layer& stored : model.layers) {
    WithKaldiSpelling(stored, catalog, [&](const Layer& layer) {
      for (const auto& [name, tensor] : layer.tensors) parameters += tensor.values.size();
      components += fmt::format("component {} : <{}>, input-dim {}, output-dim {}, \n{}", ++number,
                                layer.type->name, layer.input_dim, layer.output_dim, Details(layer));
    });
  }
  if (model.layers.empty()) return "num-components 0\n";
  return fmt::format("num-components {}\ninput-dim {}\noutput-dim {}\nnumber-of-parameters {:g} millions\n{}",
                     number, model.InputDim(), model.OutputDim(), static_cast<double>(parameters) / 1e6,
                     components);
}

}  // namespace senone
