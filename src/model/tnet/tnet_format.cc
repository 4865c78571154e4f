#include "model/tnet/tnet_format.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "model/stored_settings.h"

namespace senone {
namespace {

struct TnetTag {
  std::string_view tag;
  std::string_view type_name;
  bool frozen = false;  // TNet never trains it, so the tag implies a LearnRateCoef of 0.
};

constexpr std::array<TnetTag, 8> kTags{{{"biasedlinearity", "AffineTransform"},
                                        {"recurrent", "CuRecurrent"},
                                        {"sigmoid", "Sigmoid"},
                                        {"softmax", "Softmax"},
                                        {"expand", "Splice"},
                                        {"blocklinearity", "LinearTransform", true},
                                        {"bias", "AddShift", true},
                                        {"window", "Rescale", true}}};

constexpr std::array<std::string_view, 11> kUnsupportedTags{"sharedlinearity",
                                                            "discretelinearity",
                                                            "sparselinearity",
                                                            "clusterlinearity",
                                                            "rbm",
                                                            "rbmsparse",
                                                            "blocksoftmax",
                                                            "copy",
                                                            "transpose",
                                                            "log",
                                                            "blockarray"};

const TnetTag* FindTag(std::string_view TnetTag::* field, std::string_view value) {
  const auto* found =
      std::ranges::find_if(kTags, [&](const TnetTag& tag) { return SameIgnoringCase(tag.*field, value); });
  return found == kTags.end() ? nullptr : found;
}

// A layer with nothing but the settings that its tag implies.
Layer ImpliedLayer(const LayerType& type, const TnetTag* tag) {
  Layer layer;
  layer.type = &type;
  if (tag != nullptr && tag->frozen) layer.settings["LearnRateCoef"] = 0;
  return layer;
}

void ExpectMark(ValueReader& reader, std::string_view mark) {
  const std::string found = reader.Token();
  if (!SameIgnoringCase(found, mark)) Fail("expected '{}', found {}", mark, Quoted(found));
}

HostMatrix ReadArray(ValueReader& reader, const TensorSpec& spec) {
  ExpectMark(reader, spec.IsVector() ? "v" : "m");
  HostMatrix array{spec.IsVector() ? 1 : reader.Int(), reader.Int(), {}};
  if (array.rows != spec.Rows() || array.cols != spec.cols) return array;  // SetTensor says what is wrong.
  for (auto count = std::int64_t{array.rows} * array.cols; count > 0; --count)
    array.values.push_back(reader.Float());
  return array;
}

// <recurrent> keeps its two matrices side by side, as the one that multiplies [x(t); y(t-1)].
void ReadRecurrentArrays(ValueReader& reader, Layer& layer, const std::vector<TensorSpec>& specs) {
  const int inputs = layer.input_dim, outputs = layer.output_dim;
  const TensorSpec joined{"weights", outputs, inputs + outputs, {}};
  SetTensor(layer, joined, ReadArray(reader, joined));
  const HostMatrix both = std::move(layer.tensors.extract(joined.name).mapped());
  SetTensor(layer, specs[0], both.Block(0, outputs, 0, inputs));
  SetTensor(layer, specs[1], both.Block(0, outputs, inputs, outputs));
  SetTensor(layer, specs[2], ReadArray(reader, specs[2]));
}

// A <blocklinearity> may have a smaller matrix, which it applies to each slice of its input.
HostMatrix ReadSingleBlock(ValueReader& reader, const TensorSpec& spec) {
  HostMatrix block = ReadArray(reader, spec);
  const int blocks = block.rows > 0 ? spec.rows / block.rows : 0;
  if (blocks > 1 && blocks * block.rows == spec.rows && std::int64_t{blocks} * block.cols == spec.cols) {
    Fail("it applies its {} x {} matrix to {} blocks of the input, but Senone supports only one block",
         block.rows, block.cols, blocks);
  }
  return block;
}

Layer ReadLayer(ValueReader& reader, Layer layer) {
  layer.output_dim = reader.Int();
  layer.input_dim = reader.Int();
  ReadSettings(reader, layer);
  if (layer.type->has_indices) {
    ExpectMark(reader, "v");
    for (int count = reader.Int(); count > 0; --count) layer.indices.push_back(reader.Int());
  }
  const std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  if (layer.Is("CuRecurrent")) {
    ReadRecurrentArrays(reader, layer, specs);
  } else if (layer.Is("LinearTransform")) {
    SetTensor(layer, specs[0], ReadSingleBlock(reader, specs[0]));
  } else {
    for (const TensorSpec& spec : specs) SetTensor(layer, spec, ReadArray(reader, spec));
  }
  return layer;
}

template <class Number>
void WriteVector(ValueWriter& writer, std::span<const Number> values) {
  writer.Token("v");
  writer.Int(static_cast<int>(values.size()));
  writer.Numbers(values);
  writer.LineBreak();
}

void WriteSideBySide(ValueWriter& writer, std::initializer_list<const HostMatrix*> parts) {
  const int rows = (*parts.begin())->rows;
  int cols = 0;
  for (const HostMatrix* part : parts) cols += part->cols;
  writer.Token("m");
  writer.Int(rows);
  writer.Int(cols);
  writer.LineBreak();
  for (int r = 0; r < rows; ++r) {
    for (const HostMatrix* part : parts) writer.Numbers(part->Row(r));
    writer.LineBreak();
  }
}

void WriteArrays(ValueWriter& writer, const Layer& layer) {
  if (layer.type->has_indices) WriteVector<int>(writer, layer.indices);
  std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  if (layer.Is("CuRecurrent")) {
    WriteSideBySide(writer, {&layer.tensors.at(specs[0].name), &layer.tensors.at(specs[1].name)});
    specs.erase(specs.begin(), specs.begin() + 2);
  }
  for (const TensorSpec& spec : specs) {
    const HostMatrix& tensor = layer.tensors.at(spec.name);
    if (spec.IsVector()) {
      WriteVector<float>(writer, tensor.values);
    } else {
      WriteSideBySide(writer, {&tensor});
    }
  }
}

void WriteLayer(ValueWriter& writer, const Layer& layer, std::size_t index, bool strict) {
  const TnetTag* tag = FindTag(&TnetTag::type_name, layer.type->name);
  writer.Token(fmt::format("<{}>", tag != nullptr ? std::string(tag->tag) : LowerCase(layer.type->name)));
  writer.Int(layer.output_dim);
  writer.Int(layer.input_dim);
  const Layer implied = ImpliedLayer(*layer.type, tag);
  for (const SettingSpec& spec : layer.type->settings) {
    const float value = layer.Setting(spec.name);
    if (spec.use == SettingSpec::kPrototypeOnly || value == implied.Setting(spec.name)) continue;
    if (strict) {
      Warn("{}: TNet has no place for <{}> {}, which only affects training; it is left out",
           DescribeLayer(index, layer.type->name), spec.name, value);
    } else {
      WriteSetting(writer, layer, spec);
    }
  }
  writer.LineBreak();
  WriteArrays(writer, layer);
}

}  // namespace

Model ReadTnetModel(Input& input, const Catalog& catalog) {
  ValueReader reader(input);
  Model model{{}, ModelFormat::kTnet};
  while (!reader.AtEnd()) {
    const std::string name(TagName(reader.Token()));
    const std::string component = DescribeLayer(model.layers.size(), name);
    if (std::ranges::count(kUnsupportedTags, LowerCase(name)) > 0)
      Fail("{}: Senone does not support this component of TNet's", component);
    const TnetTag* tag = FindTag(&TnetTag::tag, name);
    const LayerType& type = catalog.Find(tag != nullptr ? tag->type_name : name);
    WithContext(component, [&] { model.Append(ReadLayer(reader, ImpliedLayer(type, tag))); });
  }
  return model;
}

void WriteTnetModel(const Model& model, bool strict, Output& output) {
  if (model.layers.empty()) Fail("TNet's format cannot hold a model with no components");
  for (std::size_t index = 0; strict && index < model.layers.size(); ++index) {
    const std::string& name = model.layers[index].type->name;
    if (FindTag(&TnetTag::type_name, name) == nullptr)
      Fail("TNet could not read {}", DescribeLayer(index, name));
  }
  ValueWriter writer(output, /*binary=*/false);
  for (std::size_t index = 0; index < model.layers.size(); ++index) {
    WriteLayer(writer, model.layers[index], index, strict);
  }
}

}  // namespace senone
