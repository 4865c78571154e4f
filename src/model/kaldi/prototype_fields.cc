#include "model/kaldi/prototype_fields.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/size_limits.h"
#include "model/kaldi/layouts.h"
#include "model/model_file.h"
#include "model/stored_settings.h"

namespace senone {
namespace {

// A line's fields, and the means to follow them up.
struct Given {
  const PrototypeFields::Words& words;
  const PrototypeFields::Files& files;

  std::span<const std::string> operator[](std::string_view field) const {
    const auto found = words.find(field);
    return found == words.end() ? std::span<const std::string>() : found->second;
  }

  template <class Number>
  std::vector<Number> Numbers(std::string_view field) const {
    std::vector<Number> numbers;
    for (const std::string& word : (*this)[field])
      numbers.push_back(WithContext(fmt::format("<{}>", field), [&] { return Parse<Number>(word); }));
    return numbers;
  }

  Model Trained(const std::string& name) const {
    Model model = ReadModel(name, files.catalog);
    if (model.layers.empty()) Fail("{} has no components", name);
    for (const Layer* layer : AllLayers(model.layers)) files.budget.Charge(*layer);
    return model;
  }

  // Each field names model files, or prototypes if its name ends in Proto.
  void AppendNetworks(std::initializer_list<std::string_view> fields, Layer& layer) const {
    for (const std::string_view field : fields) {
      for (const std::string& name : (*this)[field])
        layer.nested.push_back(field.ends_with("Proto") ? files.initialize(name) : Trained(name));
    }
  }
};

// `word` is `n`, `first:last` or `first:step:last`.
void AppendRange(const std::string& word, std::vector<int>& values) {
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

void TakeIndices(const Given& given, Layer& layer) {
  layer.indices = given.Numbers<int>("ReadVector");
  for (const std::string& word : given["BuildVector"]) AppendRange(word, layer.indices);
}

void TakeShift(const Given& given, Layer& layer) {
  layer.indices = given.Numbers<int>("Shift");
  layer.indices.resize(1);
}

void TakeAllColumns(const Given& /*given*/, Layer& layer) { CopyAllColumns(layer); }

void TakeBlockDims(const Given& given, Layer& layer) {
  for (std::string word : given["BlockDims"]) {
    std::ranges::replace(word, ',', ':');
    for (const std::string& size : Split(word, ':')) layer.indices.push_back(Parse<int>(size));
  }
}

void TakeMatrix(const Given& given, Layer& layer) {
  for (const std::string& name : given["ReadMatrix"]) {
    HostMatrix matrix;
    ReadWholeInput(name, [&](ValueReader& file) { file.Matrix(matrix); });
    SetTensor(layer, CheckedTensorSpecs(layer).front(), std::move(matrix));
  }
}

// The bias is the logit of each visible unit's mean, which the file's AddShift subtracts.
void TakeVisibleBias(const Given& given, Layer& layer) {
  for (const std::string& name : given["VisibleBiasCmvnFilename"]) {
    const Model cmvn = ReadModel(name, given.files.catalog);
    if (cmvn.layers.empty() || !cmvn.layers[0].Is("AddShift"))
      Fail("{} does not start with an <AddShift>", name);
    HostMatrix bias = cmvn.layers[0].tensors.at("shift");
    for (float& value : bias.values) {
      const double mean = std::clamp(-value, 1e-4F, 0.9999F);
      value = static_cast<float>(std::log(mean / (1 - mean)));
    }
    WithContext(name, [&] { SetTensor(layer, CheckedTensorSpecs(layer).at(1), std::move(bias)); });
  }
}

void TakeNetworks(const Given& given, Layer& layer) {
  given.AppendNetworks({"NestedNnet", "NestedNnetFilename", "NestedNnetProto"}, layer);
}

Model IdentityAffine(const PrototypeFields::Files& files, int dim) {
  Layer layer{&files.catalog.Find("AffineTransform"), dim, dim};
  files.budget.Charge(layer);
  for (const TensorSpec& spec : CheckedTensorSpecs(layer))
    SetTensor(layer, spec, HostMatrix::Zeros(spec.Rows(), spec.cols));
  for (int i = 0; i < dim; ++i) layer.tensors.at("linearity")(i, i) = 1;
  return {{std::move(layer)}};
}

void TakeSelectorAndBases(const Given& given, Layer& layer) {
  given.AppendNetworks({"SelectorFilename", "SelectorProto"}, layer);
  if (layer.nested.size() != 1) Fail("it needs one <SelectorProto> or <SelectorFilename>");
  if (!given["BasisFilenameVector"].empty()) return given.AppendNetworks({"BasisFilenameVector"}, layer);
  const bool named = !given["BasisProto"].empty() || !given["BasisFilename"].empty();
  for (int count = layer.nested[0].OutputDim(); count > 0; --count) {
    given.AppendNetworks({"BasisProto", "BasisFilename"}, layer);
    if (!named) layer.nested.push_back(IdentityAffine(given.files, layer.output_dim));
  }
}

// A pool starts at its offset from the central frame, or ends there if its size is negative.
void TakePools(const Given& given, Layer& layer) {
  const std::vector<int> offsets = given.Numbers<int>("CentralOffset"),
                         sizes = given.Numbers<int>("PoolSize");
  if (offsets.size() != sizes.size()) Fail("<CentralOffset> and <PoolSize> differ in length");
  const int central = (layer.input_dim / layer.Count("FeatureDim") - 1) / 2;
  for (std::size_t pool = 0; pool < sizes.size(); ++pool) {
    const int offset = std::clamp(offsets[pool], -kLargestDim, kLargestDim),
              size = std::clamp(sizes[pool], -kLargestDim, kLargestDim);
    layer.indices.insert(layer.indices.end(), {central + offset + std::min(size + 1, 0), std::abs(size)});
  }
  if (const std::vector<float> weights = given.Numbers<float>("PoolWeight"); !weights.empty())
    SetTensor(layer, CheckedTensorSpecs(layer).front(), {1, static_cast<int>(weights.size()), weights});
}

enum class Form : std::uint8_t {
  kWord,
  kBracketed,  // [ 1 2 ]
  kList        // Words up to the closing tag or the end of the line.
};

struct FieldSet {
  std::vector<std::string_view> tags;  // Of the components that take these fields.
  std::vector<std::pair<std::string_view, Form>> fields;
  void (*take)(const Given&, Layer&);
};

const FieldSet* FieldsOf(const Layer& layer) {
  using enum Form;
  static const std::vector<FieldSet> kSets = {
      {{"splice", "stridedsplice", "copy"},
       {{"ReadVector", kBracketed}, {"BuildVector", kList}},
       TakeIndices},
      {{"timeshift"}, {{"Shift", kWord}}, TakeShift},
      {{"transmit"}, {}, TakeAllColumns},
      {{"blocksoftmax"}, {{"BlockDims", kWord}}, TakeBlockDims},
      {{"lineartransform"}, {{"ReadMatrix", kWord}}, TakeMatrix},
      {{"rbm", "rbmsparse"}, {{"VisibleBiasCmvnFilename", kWord}}, TakeVisibleBias},
      {{"parallelcomponent"},
       {{"NestedNnet", kList}, {"NestedNnetFilename", kList}, {"NestedNnetProto", kList}},
       TakeNetworks},
      {{"sentenceaveragingcomponent", "bypass"},
       {{"NestedNnetFilename", kWord}, {"NestedNnetProto", kWord}},
       TakeNetworks},
      {{"multibasiscomponent"},
       {{"SelectorProto", kWord},
        {"SelectorFilename", kWord},
        {"BasisProto", kWord},
        {"BasisFilename", kWord},
        {"BasisFilenameVector", kList}},
       TakeSelectorAndBases},
      {{"framepoolingcomponent"},
       {{"CentralOffset", kBracketed}, {"PoolSize", kBracketed}, {"PoolWeight", kBracketed}},
       TakePools}};
  const auto found = std::ranges::find_if(
      kSets, [&](const FieldSet& set) { return std::ranges::count(set.tags, layer.read_as) > 0; });
  return found == kSets.end() ? nullptr : &*found;
}

std::vector<std::string> ReadWords(ValueReader& reader, Input& input, Form form) {
  if (form == Form::kWord) return {reader.Token()};
  std::vector<std::string> words;
  const auto add = [&](std::string_view word) {
    CheckLength(std::ssize(words) + 1, "words");
    words.emplace_back(word);
  };
  if (form == Form::kList) {
    while (LineGoesOn(input)) {
      const std::string word = reader.Token();
      if (word.starts_with("</")) break;
      add(word);
    }
    return words;
  }
  input.SkipBlanks();
  if (!input.SkipIf("[")) Fail("expected '[', found {}", Quoted(input.PeekWord()));
  while (input.SkipBlanks() != Input::kEnd && input.PeekByte() != ']') add(input.Word(']'));
  if (!input.SkipIf("]")) Input::FailTruncated();
  return words;
}

}  // namespace

bool LineGoesOn(Input& input) { return input.SkipBlanksInLine() != '\n' && input.PeekByte() != Input::kEnd; }

bool PrototypeFields::ReadOne(ValueReader& reader) {
  const FieldSet* set = FieldsOf(layer_);
  if (set == nullptr) return false;
  const auto field = std::ranges::find_if(set->fields, [&](const auto& candidate) {
    return SameIgnoringCase(reader.PeekTag(), fmt::format("<{}>", candidate.first));
  });
  if (field == set->fields.end()) return false;
  words_[field->first] =
      WithContext(reader.Token(), [&] { return ReadWords(reader, input_, field->second); });
  return true;
}

void PrototypeFields::RefuseCommands() const {
  for (const auto& [field, words] : words_) {
    for (const std::string& word : words) {
      if (word.ends_with('|'))
        Fail("<{}> names the command {}; if you trust it, make the model with nnet-initialize", field,
             Quoted(word));
    }
  }
}

void PrototypeFields::Apply(const Files& files) const {
  if (const FieldSet* set = FieldsOf(layer_)) set->take({words_, files}, layer_);
}

}  // namespace senone
