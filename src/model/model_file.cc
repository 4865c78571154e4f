#include "model/model_file.h"

#include <cstdint>
#include <sstream>
#include <string>

#include "base/log.h"
#include "base/text.h"
#include "io/input.h"
#include "model/kaldi/kaldi_format.h"
#include "model/kaldi/prototype.h"
#include "model/tnet/tnet_format.h"

namespace senone {
namespace {

enum class Syntax : std::uint8_t { kKaldi, kTnet, kPrototype };

// An ONNX file starts with protobuf's key of field 1, and there its version, which is a small number.
bool LooksLikeOnnx(std::string_view start) {
  return start.size() == 2 && start[0] == '\x08' && start[1] > 0 && start[1] < ' ';
}

// Old Kaldi models have lower-case tags and no <Nnet>, as TNet's do, so the first array decides.
Syntax Recognize(Input& input) {
  constexpr std::size_t kLookahead = 1 << 14;
  if (input.SkipBlanks() == Input::kEnd) Fail("the file is empty");
  if (input.PeekByte() == '\0') return Syntax::kKaldi;
  if (LooksLikeOnnx(input.Peek(2)))
    Fail("this is an ONNX model, which Senone writes but cannot read; use the model that it was made from");
  const std::string start(input.Peek(kLookahead));
  std::istringstream words(LowerCase(start));
  int count = 0;
  for (std::string word; words >> word;) {
    if (++count == 2 && word.starts_with('<')) return Syntax::kPrototype;  // A model has a dimension here.
    if (word == "<nnetproto>" || word == "<inputdim>" || word == "<outputdim>") return Syntax::kPrototype;
    if (word == "<nnet>" || word == "<!endofcomponent>" || word.starts_with('[')) return Syntax::kKaldi;
    if (word == "m" || word == "v") return Syntax::kTnet;
  }
  const std::string_view first_tag = input.PeekWord();
  return first_tag == LowerCase(first_tag) ? Syntax::kTnet : Syntax::kKaldi;
}

Model Read(std::string_view name, const std::function<Model(Input&, Syntax)>& read) {
  Input input(name);
  return WithContext(input.Name(), [&] {
    input.SkipByteOrderMark();
    return read(input, Recognize(input));
  });
}

Model ReadTrained(Input& input, Syntax syntax, const Catalog& catalog) {
  if (syntax == Syntax::kPrototype) Fail("this is a prototype; make a model of it with nnet-initialize");
  return syntax == Syntax::kTnet ? ReadTnetModel(input, catalog) : ReadKaldiModel(input, catalog);
}

}  // namespace

Model ReadModel(std::string_view name, const Catalog& catalog) {
  return Read(name, [&](Input& input, Syntax syntax) { return ReadTrained(input, syntax, catalog); });
}

Model InitializeModel(std::string_view prototype_name, const Catalog& catalog, int seed) {
  return Read(prototype_name, [&](Input& input, Syntax syntax) {
    if (syntax != Syntax::kPrototype)
      Fail("this is no prototype: it has no line '<Type> <InputDim> i <OutputDim> o'");
    return ReadPrototype(input, catalog, {seed, /*may_run_commands=*/true});
  });
}

Model ReadOrInitializeModel(std::string_view name, const Catalog& catalog, int seed) {
  return Read(name, [&](Input& input, Syntax syntax) {
    return syntax == Syntax::kPrototype ? ReadPrototype(input, catalog, {seed})
                                        : ReadTrained(input, syntax, catalog);
  });
}

void WriteModel(const Model& model, const Catalog& catalog, ModelEncoding encoding, std::string_view name) {
  Output output(name);
  if (model.format == ModelFormat::kTnet) {
    WriteTnetModel(model, encoding.strict, output);
  } else {
    WriteKaldiModel(model, catalog, encoding.binary, encoding.strict, output);
  }
  output.Commit();
}

}  // namespace senone
