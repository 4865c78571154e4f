#include "model/kaldi/kaldi_format.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "model/stored_settings.h"

namespace senone {
namespace {

bool SkipTag(ValueReader& reader, std::string_view tag) {
  if (!SameIgnoringCase(reader.PeekTag(), tag)) return false;
  reader.Token();
  return true;
}

bool IsPlainRelu(const Layer& layer) {
  const auto all_are = [&](const char* name, float slope) {
    return std::ranges::all_of(layer.tensors.at(name).values, [=](float value) { return value == slope; });
  };
  return layer.Is("ParametricRelu") && layer.Setting("AlphaLearnRateCoef") == 0 &&
         layer.Setting("BetaLearnRateCoef") == 0 && all_are("alpha", 1) && all_are("beta", 0);
}

HostMatrix ReadTensor(ValueReader& reader, const TensorSpec& spec) {
  if (!reader.PeekTag().empty())
    Fail("expected a setting or '{}', found {}", spec.name, Quoted(reader.PeekTag()));
  HostMatrix tensor;
  if (spec.IsVector()) {
    tensor.values = reader.Vector();
    tensor.rows = 1;
    tensor.cols = static_cast<int>(tensor.values.size());
  } else {
    reader.Matrix(tensor);
  }
  return tensor;
}

Layer ReadLayer(ValueReader& reader, const LayerType& type, const Catalog& catalog) {
  Layer layer;
  layer.type = &type;
  layer.output_dim = reader.Int();
  layer.input_dim = reader.Int();
  ReadSettings(reader, layer);
  if (type.has_indices) layer.indices = reader.IntVector();
  for (const TensorSpec& spec : CheckedTensorSpecs(layer)) SetTensor(layer, spec, ReadTensor(reader, spec));
  SkipTag(reader, "<!EndOfComponent>");
  if (IsPlainRelu(layer)) return {&catalog.Find("Relu"), layer.input_dim, layer.output_dim, {}, {}, {}};
  return layer;
}

void WriteLayer(ValueWriter& writer, const Layer& layer) {
  writer.Token(fmt::format("<{}>", layer.type->name));
  writer.Int(layer.output_dim);
  writer.Int(layer.input_dim);
  writer.LineBreak();
  for (const SettingSpec& spec : layer.type->settings) {
    if (spec.use != SettingSpec::kPrototypeOnly) WriteSetting(writer, layer, spec);
  }
  if (layer.type->has_indices) writer.IntVector(layer.indices);
  const std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  // Kaldi keeps a lone vector on the settings' line.
  if (specs.size() > 1 || (specs.size() == 1 && !specs[0].IsVector())) writer.LineBreak();
  for (const TensorSpec& spec : specs) {
    // An empty line parts the two directions.
    if (layer.Is("BlstmProjected") && &spec == &specs[specs.size() / 2]) writer.LineBreak();
    const HostMatrix& tensor = layer.tensors.at(spec.name);
    if (spec.IsVector()) {
      writer.Vector(tensor.values);
    } else {
      writer.Matrix(ViewOf(tensor));
    }
  }
  writer.Token("<!EndOfComponent>");
  writer.LineBreak();
}

}  // namespace

Model ReadKaldiModel(Input& input, const Catalog& catalog) {
  ValueReader reader(input);
  Model model;
  // In the old dialect with no <Nnet> pair, the file's end closes the model.
  const bool wrapped = SkipTag(reader, "<Nnet>");
  while (!SkipTag(reader, "</Nnet>")) {
    if (reader.AtEnd()) {
      if (wrapped || model.layers.empty()) Fail("the model ends without </Nnet>; is it truncated?");
      return model;
    }
    const LayerType& type = catalog.Find(TagName(reader.Token()));
    WithContext(DescribeLayer(model.layers.size(), type.name),
                [&] { model.Append(ReadLayer(reader, type, catalog)); });
  }
  if (!reader.AtEnd()) Fail("{} follows </Nnet>; join models with nnet-concat", Quoted(input.PeekWord()));
  return model;
}

void WithKaldiSpelling(const Layer& layer, const Catalog& catalog,
                       const std::function<void(const Layer&)>& use) {
  if (!layer.Is("Relu")) return use(layer);
  Layer parametric{&catalog.Find("ParametricRelu"), layer.input_dim, layer.output_dim, {}, {}, {}};
  Random unused = SeededRandom(0, RandomUse::kInitialWeights);
  InitializeTensors(parametric, unused);
  use(parametric);
}

void WriteKaldiModel(const Model& model, const Catalog& catalog, bool binary, bool strict, Output& output) {
  for (std::size_t index = 0; strict && index < model.layers.size(); ++index) {
    const LayerType& type = *model.layers[index].type;
    if (!type.in_kaldi) Fail("Kaldi could not read {}", DescribeLayer(index, type.name));
  }
  ValueWriter writer(output, binary);
  writer.Token("<Nnet>");
  writer.LineBreak();
  for (const Layer& layer : model.layers) {
    WithKaldiSpelling(layer, catalog, [&](const Layer& spelled) { WriteLayer(writer, spelled); });
  }
  writer.Token("</Nnet>");
  writer.LineBreak();
}

}  // namespace senone
