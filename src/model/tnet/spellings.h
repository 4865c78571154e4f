// TNet's tags, and what follows the dimensions and settings of each. Several tags are special cases of one of
// Kaldi's components: <transpose> of Copy, <sharedlinearity> of a convolution, <discretelinearity> of
// ParallelComponent.
#pragma once

#include <functional>
#include <string_view>

#include "io/value_reader.h"
#include "io/value_writer.h"
#include "model/model.h"
#include "model/model_budget.h"

namespace senone {

struct TnetSource {
  Input& input;
  ValueReader& reader;
  const Catalog& catalog;
  ModelBudget& budget;
  std::function<Model()> read_block;  // Up to its <endblock>.
};

struct TnetSink {
  ValueWriter& writer;
  std::function<void(const Model&)> write_block;
};

// The regular payload: indices, nested networks and tensors, as far as the type has them.
void ReadTnetPayload(const TnetSource& source, Layer& layer);
void WriteTnetPayload(const TnetSink& sink, const Layer& layer);

// The default is how Senone spells a component that TNet lacks.
struct TnetSpelling {
  std::string_view tag;
  std::string_view type_name;
  // The settings that need not be written, where they are not the type's defaults.
  Layer::Settings (*implied)(const Layer&) = [](const Layer& /*layer*/) { return Layer::Settings(); };
  void (*read)(const TnetSource&, Layer&) = ReadTnetPayload;
  void (*write)(const TnetSink&, const Layer&) = WriteTnetPayload;
  bool (*fits)(const Layer&) = [](const Layer& /*layer*/) { return true; };  // Given a layer of its type.
};

// Each is null if TNet has none. A layer keeps the tag that it was read with, for as long as that fits.
const TnetSpelling* SpellingOfTag(std::string_view lower_case_tag);
const TnetSpelling* SpellingOfLayer(const Layer& layer);

}  // namespace senone
