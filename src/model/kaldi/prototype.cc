#include "model/kaldi/prototype.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "model/stored_settings.h"

namespace senone {
namespace {

// The words up to </BuildVector>, each `n`, `first:last` or `first:step:last`.
std::vector<int> BuildVector(ValueReader& reader) {
  std::vector<int> values;
  for (std::string word = reader.Token(); !SameIgnoringCase(word, "</BuildVector>"); word = reader.Token()) {
    const auto parts = Split(word, ':');
    const int first = Parse<int>(parts.front()), last = Parse<int>(parts.back());
    const int step = parts.size() == 3 ? Parse<int>(parts[1]) : 1;
    if (parts.size() > 3 || step == 0 || (step > 0 ? first > last : first < last)) {
      Fail("{} is not a range 'first:last' or 'first:step:last'", Quoted(word));
    }
    for (std::int64_t value = first; step > 0 ? value <= last : value >= last; value += step) {
      if (values.size() == kLargestDim) Fail("<BuildVector> has more than {} values", kLargestDim);
      values.push_back(static_cast<int>(value));
    }
  }
  return values;
}

// Reads one field that is not a setting. Returns false, and reads nothing, if the next tag is no such field.
bool ReadField(ValueReader& reader, Layer& layer, std::string& matrix_file) {
  const auto next_is = [&](std::string_view tag) {
    return SameIgnoringCase(reader.PeekTag(), tag) && !reader.Token().empty();
  };
  if (next_is("<InputDim>")) {
    layer.input_dim = reader.Int();
  } else if (next_is("<OutputDim>")) {
    layer.output_dim = reader.Int();
  } else if (layer.type->has_indices && next_is("<BuildVector>")) {
    layer.indices = BuildVector(reader);
  } else if (layer.type->has_indices && next_is("<ReadVector>")) {
    layer.indices = reader.IntVector();
  } else if (layer.Is("LinearTransform") && next_is("<ReadMatrix>")) {
    matrix_file = reader.Token();
  } else {
    return false;
  }
  return true;
}

Layer ReadLayer(ValueReader& reader, Input& input, const LayerType& type, Random& random) {
  Layer layer;
  layer.type = &type;
  std::string matrix_file;
  const auto line_goes_on = [&] {
    return input.SkipBlanksInLine() != '\n' && input.PeekByte() != Input::kEnd;
  };
  while (line_goes_on()) {
    if (!ReadField(reader, layer, matrix_file) && !ReadSetting(reader, layer)) {
      Fail("unknown setting {}", Quoted(input.PeekWord()));
    }
  }
  if (layer.input_dim == 0 || layer.output_dim == 0)
    Fail("it needs an <InputDim> and an <OutputDim> above 0");
  if (!matrix_file.empty()) {
    HostMatrix matrix;
    ReadWholeInput(matrix_file, [&](ValueReader& file) { file.Matrix(matrix); });
    SetTensor(layer, CheckedTensorSpecs(layer).front(), std::move(matrix));
  }
  InitializeTensors(layer, random);
  return layer;
}

}  // namespace

Model ReadPrototype(Input& input, const Catalog& catalog, int seed) {
  ValueReader reader(input);
  Random random = SeededRandom(seed, RandomUse::kInitialWeights);
  Model model;
  while (!reader.AtEnd()) {
    const std::string tag = reader.Token();
    if (SameIgnoringCase(tag, "<NnetProto>") || SameIgnoringCase(tag, "</NnetProto>")) continue;
    const LayerType& type = catalog.Find(TagName(tag));
    WithContext(DescribeLayer(model.layers.size(), type.name),
                [&] { model.Append(ReadLayer(reader, input, type, random)); });
  }
  if (model.layers.empty()) Fail("the prototype has no components");
  return model;
}

}  // namespace senone
