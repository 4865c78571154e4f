#include "model/model_edits.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace senone {

std::vector<std::size_t> ParseNumbering(std::string_view text, std::size_t count) {
  std::vector<std::size_t> indices;
  for (const std::string& word : Split(text, ':')) {
    const int number = Parse<int>(word);
    if (number < 1 || std::cmp_greater(number, count)) Fail("{} is not between 1 and {}", number, count);
    indices.push_back(number - 1);
  }
  return indices;
}

Model BranchOf(const Model& model, std::string_view which) {
  const auto is_parallel = [](const Layer& layer) { return layer.Is("ParallelComponent"); };
  const std::vector<std::string> words = Split(which, ':');
  if (words.size() > 2) Fail("expected N or COMPONENT:N, found {}", Quoted(which));
  const std::size_t index = words.size() == 2
                                ? ParseNumbering(words[0], model.layers.size())[0]
                                : std::ranges::find_if(model.layers, is_parallel) - model.layers.begin();
  if (index == model.layers.size()) Fail("the model has no <ParallelComponent>");
  const Layer& layer = model.layers[index];
  if (!is_parallel(layer)) Fail("{} is no <ParallelComponent>", DescribeLayer(index, layer.type->name));
  return {layer.nested[ParseNumbering(words.back(), layer.nested.size())[0]].layers, model.format};
}

void SetLearnRateCoefs(Layer& layer, float for_weights, float for_biases) {
  for (const auto& [name, value] :
       {std::pair{"LearnRateCoef", for_weights}, {"BiasLearnRateCoef", for_biases}}) {
    const SettingSpec* spec = layer.type->FindSetting(name);
    if (spec != nullptr && spec->use == SettingSpec::kStored) layer.settings[name] = value;
  }
  for (Model& network : std::span(layer.nested).subspan(layer.Is("MultiBasisComponent") ? 1 : 0)) {
    for (Layer& inner : network.layers) SetLearnRateCoefs(inner, for_weights, for_biases);
  }
}

void Freeze(std::span<Layer> layers) {
  for (Layer* layer : AllLayers(layers)) {
    for (const SettingSpec& spec : layer->type->settings) {
      if (spec.name.ends_with("LearnRateCoef")) layer->settings[spec.name] = 0;
    }
  }
}

std::size_t CountBelowOutputLayer(const Model& model) {
  for (std::size_t count = model.layers.size(); count > 0; --count) {
    const Layer& layer = model.layers[count - 1];
    if (layer.Is("AffineTransform") || layer.Is("LinearTransform") || layer.Is("SparseLinearity") ||
        !layer.nested.empty())
      return count - 1;
    const bool scores = layer.Is("AddShift") || layer.Is("Rescale") || layer.Is("KlHmm");
    if (!layer.tensors.empty() && !scores) return count;
  }
  return 0;
}

int RemoveOutputLayer(Model& model) {
  const std::size_t below = CountBelowOutputLayer(model);
  const int dim = below == 0 ? model.InputDim() : model.layers[below - 1].output_dim;
  model.layers.resize(below);
  return dim;
}

Model NormalizerFor(const HostMatrix& statistics, float deviation, float variance_floor,
                    const Catalog& catalog) {
  const int dim = statistics.cols - 1;
  if (statistics.rows != 2 || dim < 1)
    Fail("the statistics are {} x {}, but must be 2 x (dimension + 1)", statistics.rows, statistics.cols);
  const double count = statistics(0, dim);
  if (!AllFinite(statistics.values) || count <= 0)
    Fail("the statistics must be finite, and count some frames");
  HostMatrix shift = HostMatrix::Zeros(1, dim), scale = shift;
  for (int c = 0; c < dim; ++c) {
    const double mean = statistics(0, c) / count, variance = statistics(1, c) / count - mean * mean;
    if (variance <= variance_floor)
      Warn("feature {} has the variance {:g}; taking {:g}", c + 1, variance, variance_floor);
    shift(0, c) = static_cast<float>(-mean);
    scale(0, c) = static_cast<float>(deviation / std::sqrt(std::max<double>(variance, variance_floor)));
  }
  return {{MakeLayer(catalog.Find("AddShift"), dim, dim, {shift}),
           MakeLayer(catalog.Find("Rescale"), dim, dim, {scale})}};
}

Model Joined(Model first, Model second) {
  for (Layer& layer : second.layers) first.Append(std::move(layer));
  return first;
}

}  // namespace senone
