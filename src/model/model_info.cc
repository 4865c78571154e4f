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

std::string Details(const Layer& layer, const Catalog& catalog) {
  std::vector<std::string> settings;
  for (const SettingSpec& spec : layer.type->settings) {
    if (spec.use == SettingSpec::kPrototypeOnly) continue;
    const bool is_word = !spec.words.empty();
    settings.push_back(
        fmt::format("<{}> {}", spec.name,
                    is_word ? spec.words[layer.Count(spec.name)] : fmt::to_string(layer.Setting(spec.name))));
  }
  std::string text = settings.empty() ? "" : fmt::format("  {}\n", fmt::join(settings, " "));
  if (layer.type->has_indices) {
    text += fmt::format("  {} [ {} ]\n", layer.type->splices ? "frame_offsets" : "indices",
                        fmt::join(layer.indices, " "));
  }
  for (const TensorSpec& spec : CheckedTensorSpecs(layer)) {
    text += fmt::format("  {} {}\n", spec.name, Statistics(layer.tensors.at(spec.name).values));
  }
  for (std::size_t index = 0; index < layer.nested.size(); ++index)
    text += fmt::format("nested_network #{} {{\n{}}}\n", index + 1, ModelInfo(layer.nested[index], catalog));
  return text;
}

double CountParameters(const Model& model, const Catalog& catalog) {
  double count = 0;
  for (const Layer* stored : AllLayers(model.layers)) {
    WithKaldiSpelling(*stored, catalog, [&](const Layer& layer) {
      for (const TensorSpec& spec : CheckedTensorSpecs(layer))
        count += spec.counts_as_parameters ? spec.Rows() * spec.cols : 0;
    });
  }
  return count;
}

}  // namespace

std::string ModelInfo(const Model& model, const Catalog& catalog) {
  if (model.layers.empty()) return "num-components 0\n";
  std::string text = fmt::format(
      "num-components {}\ninput-dim {}\noutput-dim {}\nnumber-of-parameters {:g} millions\n",
      model.layers.size(), model.InputDim(), model.OutputDim(), CountParameters(model, catalog) / 1e6);
  std::size_t number = 0;
  for (const Layer& stored : model.layers) {
    WithKaldiSpelling(stored, catalog, [&](const Layer& layer) {
      text += fmt::format("component {} : <{}>, input-dim {}, output-dim {}, \n{}", ++number,
                          layer.type->name, layer.input_dim, layer.output_dim, Details(layer, catalog));
    });
  }
  return text;
}

}  // namespace senone
