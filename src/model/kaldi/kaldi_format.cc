#include "model/kaldi/kaldi_format.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "model/kaldi/layouts.h"
#include "model/model_budget.h"
#include "model/stored_settings.h"

namespace senone {
namespace {

bool IsPlainRelu(const Layer& layer) {
  const auto all_are = [&](const char* name, float slope) {
    return std::ranges::all_of(layer.tensors.at(name).values,
                               [=](float value) { return value == slope && !std::signbit(value); });
  };
  return layer.Is("ParametricRelu") && layer.Setting("AlphaLearnRateCoef") == 0 &&
         layer.Setting("BetaLearnRateCoef") == 0 && all_are("alpha", 1) && all_are("beta", 0);
}

// Up to its </Nnet>. In the old dialect with no <Nnet> pair, the file's end closes the outermost network.
Model ReadKaldiNetwork(ValueReader& reader, const Catalog& catalog, ModelBudget& budget, int depth) {
  CheckNesting(depth);
  const KaldiSource source{reader, [&] { return ReadKaldiNetwork(reader, catalog, budget, depth + 1); }};
  Model model;
  const bool wrapped = SkipTag(reader, "<Nnet>");
  while (!SkipTag(reader, "</Nnet>")) {
    if (reader.AtEnd()) {
      if (wrapped || depth > 0 || model.layers.empty())
        Fail("the model ends without </Nnet>; is it truncated?");
      break;
    }
    const std::string name(TagName(reader.Token()));
    Layer layer{.type = &catalog.Find(name), .read_as = LowerCase(name)};
    WithContext(DescribeLayer(model.layers.size(), layer.type->name), [&] {
      layer.output_dim = reader.Int();
      layer.input_dim = reader.Int();
      ReadKaldiFields(source, layer);
      SkipTag(reader, "<!EndOfComponent>");
      if (IsPlainRelu(layer)) layer = MakeLayer(catalog.Find("Relu"), layer.input_dim, layer.output_dim);
      budget.Charge(layer);
      model.Append(std::move(layer));
    });
  }
  return model;
}

void WriteKaldiNetwork(ValueWriter& writer, const Model& model, const Catalog& catalog) {
  const KaldiSink sink{writer, [&](const Model& nested) { WriteKaldiNetwork(writer, nested, catalog); }};
  writer.Token("<Nnet>");
  writer.LineBreak();
  for (const Layer& stored : model.layers) {
    WithKaldiSpelling(stored, catalog, [&](const Layer& layer) {
      writer.Token(fmt::format("<{}>", layer.type->name));
      writer.Int(layer.output_dim);
      writer.Int(layer.input_dim);
      writer.LineBreak();
      WriteKaldiFields(sink, layer);
      writer.Token("<!EndOfComponent>");
      writer.LineBreak();
    });
  }
  writer.Token("</Nnet>");
  writer.LineBreak();
}

}  // namespace

Model ReadKaldiModel(Input& input, const Catalog& catalog) {
  ValueReader reader(input);
  ModelBudget budget;
  Model model = ReadKaldiNetwork(reader, catalog, budget, 0);
  if (!reader.AtEnd()) Fail("{} follows </Nnet>; join models with nnet-concat", Quoted(input.PeekWord()));
  return model;
}

void WithKaldiSpelling(const Layer& layer, const Catalog& catalog,
                       const std::function<void(const Layer&)>& use) {
  if (!layer.Is("Relu")) return use(layer);
  Layer parametric{&catalog.Find("ParametricRelu"), layer.input_dim, layer.output_dim};
  Random unused = SeededRandom(0, RandomUse::kInitialWeights);
  InitializeTensors(parametric, unused);
  use(parametric);
}

void WriteKaldiModel(const Model& model, const Catalog& catalog, bool binary, bool strict, Output& output) {
  if (strict) RequireReadable(model, "Kaldi", [](const Layer& layer) { return layer.type->in_kaldi; });
  ValueWriter writer(output, binary);
  WriteKaldiNetwork(writer, model, catalog);
}

}  // namespace senone
