#include "model/tnet/tnet_format.h"

#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "model/stored_settings.h"
#include "model/tnet/spellings.h"

namespace senone {
namespace {

// The outermost network ends with the file, and a nested one with <endblock>.
Model ReadTnetNetwork(Input& input, ValueReader& reader, const Catalog& catalog, ModelBudget& budget,
                      int depth) {
  CheckNesting(depth);
  const TnetSource source{input, reader, catalog, budget,
                          [&] { return ReadTnetNetwork(input, reader, catalog, budget, depth + 1); }};
  Model model{{}, ModelFormat::kTnet};
  while (depth == 0 ? !reader.AtEnd() : !SkipTag(reader, "<endblock>")) {
    const std::string name(TagName(reader.Token()));
    const std::string component = DescribeLayer(model.layers.size(), name);
    Layer layer{.read_as = LowerCase(name)};
    if (layer.read_as == "clusterlinearity")
      Fail("{}: Senone does not support this component of TNet's", component);
    const TnetSpelling* own = SpellingOfTag(layer.read_as);
    const TnetSpelling spelling = own != nullptr ? *own : TnetSpelling{name, name};
    layer.type = &catalog.Find(spelling.type_name);
    WithContext(component, [&] {
      layer.output_dim = reader.Int();
      layer.input_dim = reader.Int();
      ReadSettings(reader, layer);
      spelling.read(source, layer);
      layer.settings.merge(spelling.implied(layer));
      budget.Charge(layer);
      model.Append(std::move(layer));
    });
  }
  return model;
}

// Those that `implied` does not cover.
void WriteOwnSettings(ValueWriter& writer, const Layer& layer, const Layer& implied, std::size_t index,
                      bool strict) {
  for (const SettingSpec& spec : layer.type->settings) {
    const float value = layer.Setting(spec.name);
    if (spec.use == SettingSpec::kPrototypeOnly || spec.use == SettingSpec::kStoredWord ||
        value == implied.Setting(spec.name))
      continue;
    if (strict) {
      Warn("{}: TNet has no place for <{}> {}, which only affects training; it is left out",
           DescribeLayer(index, layer.type->name), spec.name, value);
    } else {
      WriteSetting(writer, layer, spec);
    }
  }
  writer.LineBreak();
  for (const SettingSpec& spec : layer.type->settings) {
    if (spec.use == SettingSpec::kStoredWord) WriteSetting(writer, layer, spec);
  }
}

void WriteTnetNetwork(ValueWriter& writer, const Model& model, bool strict) {
  const TnetSink sink{writer, [&](const Model& block) { WriteTnetNetwork(writer, block, strict); }};
  for (std::size_t index = 0; index < model.layers.size(); ++index) {
    const Layer& layer = model.layers[index];
    const std::string name = LowerCase(layer.type->name);
    const TnetSpelling* own = SpellingOfLayer(layer);
    const TnetSpelling spelling = own != nullptr ? *own : TnetSpelling{name, name};
    writer.Token(fmt::format("<{}>", spelling.tag));
    writer.Int(layer.output_dim);
    writer.Int(layer.input_dim);
    WriteOwnSettings(writer, layer, {.type = layer.type, .settings = spelling.implied(layer)}, index, strict);
    spelling.write(sink, layer);
  }
}

}  // namespace

Model ReadTnetModel(Input& input, const Catalog& catalog) {
  ValueReader reader(input);
  ModelBudget budget;
  return ReadTnetNetwork(input, reader, catalog, budget, 0);
}

void WriteTnetModel(const Model& model, bool strict, Output& output) {
  if (model.layers.empty()) Fail("TNet's format cannot hold a model with no components");
  if (strict)
    RequireReadable(model, "TNet", [](const Layer& layer) { return SpellingOfLayer(layer) != nullptr; });
  ValueWriter writer(output, /*binary=*/false);
  WriteTnetNetwork(writer, model, strict);
}

}  // namespace senone
