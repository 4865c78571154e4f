#include "model/model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/size_limits.h"

namespace senone {
namespace {

void CheckSetting(const SettingSpec& spec, float value) {
  if (spec.use == SettingSpec::kStoredWord && value < 0)
    Fail("it needs a <{}>: {}", spec.name, fmt::join(spec.words, " or "));
  if (!std::isfinite(value)) Fail("<{}> is {}", spec.name, value);
  if (value < spec.lowest) Fail("<{}> is {}, but must be at least {}", spec.name, value, spec.lowest);
  if (value > spec.highest) Fail("<{}> is {}, but must be at most {}", spec.name, value, spec.highest);
  if (spec.use == SettingSpec::kStoredCount && value != std::floor(value)) {
    Fail("<{}> is {}, but must be a whole number", spec.name, value);
  }
}

// `depth` is that of the layer's own network.
void CheckNestedNetworks(const Layer& layer, int depth) {
  if (layer.type->has_nested && layer.nested.empty()) Fail("it has no nested network");
  for (std::size_t index = 0; index < layer.nested.size(); ++index) {
    CheckNesting(depth + 1);
    if (layer.nested[index].layers.empty()) Fail("{} has no components", DescribeNested(index));
    for (const Layer& inner : layer.nested[index].layers) {
      if (OwnTiming(inner).stride != 1)
        Fail("{} has a stride, but must give an output for every frame", DescribeNested(index));
      CheckNestedNetworks(inner, depth + 1);
    }
  }
}

}  // namespace

bool Layer::Is(std::string_view type_name) const { return type->name == type_name; }

float Layer::Setting(std::string_view name) const {
  // Adding 0 turns -0 into 0, which is what it would become in a file that leaves defaults out.
  if (const auto found = settings.find(name); found != settings.end()) return found->second + 0.0F;
  if (const SettingSpec* spec = type->FindSetting(name)) return spec->fallback;
  Fail("<{}> has no setting <{}>", type->name, name);
}

Initializer Uniform(float mean, float range) {
  return [=](std::span<float> values, Random& random) {
    std::uniform_real_distribution<float> centred(-0.5F, 0.5F);
    for (float& value : values) value = range == 0 ? mean : mean + range * centred(random);
  };
}

Initializer Normal(float deviation) {
  return [=](std::span<float> values, Random& random) {
    std::normal_distribution<float> standard;
    for (float& value : values) value = deviation * standard(random);
  };
}

const SettingSpec* LayerType::FindSetting(std::string_view setting_name) const {
  const auto found = std::ranges::find_if(
      settings, [&](const SettingSpec& spec) { return SameIgnoringCase(spec.name, setting_name); });
  return found == settings.end() ? nullptr : &*found;
}

const LayerType& Catalog::Find(std::string_view name) const {
  const auto matches = [&](std::string_view known) { return SameIgnoringCase(known, name); };
  for (const LayerType* type : types) {
    if (matches(type->name) || std::ranges::any_of(type->aliases, matches)) return *type;
  }
  Fail("unknown component type {}", Quoted(fmt::format("<{}>", name)));
}

void Model::Append(Layer layer) {
  if (!layers.empty() && OutputDim() != layer.input_dim) {
    Fail("<{}> takes {} inputs, but the <{}> before it gives {}", layer.type->name, layer.input_dim,
         layers.back().type->name, OutputDim());
  }
  layers.push_back(std::move(layer));
}

void CheckNesting(int depth) {
  if (depth > kDeepestNesting) Fail("networks are nested more than {} deep", kDeepestNesting);
}

void CheckDimsAndSettings(const Layer& layer) {
  for (const int dim : {layer.input_dim, layer.output_dim}) {
    if (dim < 1 || dim > kLargestDim) Fail("the dimension {} is not between 1 and {}", dim, kLargestDim);
  }
  for (const SettingSpec& spec : layer.type->settings) CheckSetting(spec, layer.Setting(spec.name));
}

std::vector<TensorSpec> CheckedTensorSpecs(const Layer& layer) {
  CheckDimsAndSettings(layer);
  CheckNestedNetworks(layer, 0);
  std::vector<TensorSpec> specs = layer.type->tensors(layer);
  for (const TensorSpec& spec : specs)
    WithContext(Quoted(spec.name), [&] { CheckMatrixSize(spec.Rows(), spec.cols); });
  return specs;
}

void SetTensor(Layer& layer, const TensorSpec& spec, HostMatrix values) {
  if (values.rows != spec.Rows() || values.cols != spec.cols) {
    Fail("'{}' is {} x {}, but the dimensions call for {} x {}", spec.name, values.rows, values.cols,
         spec.Rows(), spec.cols);
  }
  if (!AllFinite(values.values)) Fail("'{}' holds NaN or infinity", spec.name);
  layer.tensors[spec.name] = std::move(values);
}

void InitializeTensors(Layer& layer, Random& random) {
  for (const TensorSpec& spec : CheckedTensorSpecs(layer)) {
    if (layer.tensors.contains(spec.name)) continue;
    HostMatrix values = HostMatrix::Zeros(spec.Rows(), spec.cols);
    spec.initialize(values.values, random);
    SetTensor(layer, spec, std::move(values));
  }
}

Layer MakeLayer(const LayerType& type, int input_dim, int output_dim, std::vector<HostMatrix> tensors) {
  Layer layer{&type, input_dim, output_dim};
  std::size_t next = 0;
  for (const TensorSpec& spec : CheckedTensorSpecs(layer))
    SetTensor(layer, spec, std::move(tensors.at(next++)));
  return layer;
}

std::string_view TagName(std::string_view tag) {
  if (tag.size() < 3 || !tag.starts_with('<') || !tag.ends_with('>'))
    Fail("expected a <Tag>, found {}", Quoted(tag));
  return tag.substr(1, tag.size() - 2);
}

void RequireReadable(const Model& model, std::string_view reader,
                     const std::function<bool(const Layer&)>& is_readable) {
  for (std::size_t index = 0; index < model.layers.size(); ++index) {
    const Layer& layer = model.layers[index];
    const std::string component = DescribeLayer(index, layer.type->name);
    if (!is_readable(layer)) Fail("{} could not read {}", reader, component);
    for (const Model& network : layer.nested)
      WithContext(component, [&] { RequireReadable(network, reader, is_readable); });
  }
}

std::string DescribeNested(std::size_t index) { return fmt::format("nested network {}", index + 1); }

std::string DescribeLayer(std::size_t index, std::string_view type_name) {
  return fmt::format("component {} <{}>", index + 1, type_name);
}

}  // namespace senone
