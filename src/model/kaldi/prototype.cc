#include "model/kaldi/prototype.h"

#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "model/kaldi/prototype_fields.h"
#include "model/stored_settings.h"

namespace senone {
namespace {

class PrototypeReader {
 public:
  PrototypeReader(const Catalog& catalog, const PrototypeOptions& options)
      : catalog_(catalog),
        may_run_commands_(options.may_run_commands),
        budget_(options.budget),
        random_(SeededRandom(options.seed, RandomUse::kInitialWeights)) {}

  Model Read(Input& input, int depth) {
    ValueReader reader(input);
    Model model;
    while (input.SkipBlanksAndMarks() != Input::kEnd) {
      const std::string tag = reader.Token();
      if (SameIgnoringCase(tag, "<NnetProto>") || SameIgnoringCase(tag, "</NnetProto>")) continue;
      Layer layer{.type = &catalog_.Find(TagName(tag)), .read_as = LowerCase(TagName(tag))};
      WithContext(DescribeLayer(model.layers.size(), layer.type->name), [&] {
        ReadLine(reader, input, layer, depth);
        model.Append(std::move(layer));
      });
    }
    if (model.layers.empty()) Fail("the prototype has no components");
    return model;
  }

 private:
  void ReadLine(ValueReader& reader, Input& input, Layer& layer, int depth) {
    PrototypeFields fields(input, layer);
    while (LineGoesOn(input)) {
      if (SkipTag(reader, "<InputDim>")) {
        layer.input_dim = reader.Int();
      } else if (SkipTag(reader, "<OutputDim>")) {
        layer.output_dim = reader.Int();
      } else if (!fields.ReadOne(reader) && !ReadSetting(reader, layer)) {
        Fail("unknown setting {}", Quoted(input.PeekWord()));
      }
    }
    if (layer.input_dim == 0 || layer.output_dim == 0)
      Fail("it needs an <InputDim> and an <OutputDim> above 0");
    CheckDimsAndSettings(layer);
    if (!may_run_commands_) fields.RefuseCommands();
    fields.Apply({catalog_, budget_, [&](const std::string& name) { return ReadNested(name, depth + 1); }});
    budget_.Charge(layer);
    InitializeTensors(layer, random_);
  }

  Model ReadNested(const std::string& name, int depth) {
    CheckNesting(depth);
    Input input(name);
    return WithContext(input.Name(), [&] {
      input.SkipByteOrderMark();
      return Read(input, depth);
    });
  }

  const Catalog& catalog_;
  bool may_run_commands_;
  ModelBudget budget_;
  Random random_;
};

}  // namespace

Model ReadPrototype(Input& input, const Catalog& catalog, const PrototypeOptions& options) {
  return PrototypeReader(catalog, options).Read(input, 0);
}

}  // namespace senone
