#include "model/kaldi/layouts.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/size_limits.h"
#include "model/stored_settings.h"

namespace senone {
namespace {

void ReadTensor(ValueReader& reader, Layer& layer, const TensorSpec& spec) {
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
  SetTensor(layer, spec, std::move(tensor));
}

void WriteTensor(ValueWriter& writer, const Layer& layer, const TensorSpec& spec) {
  const HostMatrix& tensor = layer.tensors.at(spec.name);
  if (spec.IsVector()) {
    writer.Vector(tensor.values);
  } else {
    writer.Matrix(ViewOf(tensor));
  }
}

void WriteSettings(ValueWriter& writer, const Layer& layer) {
  for (const SettingSpec& spec : layer.type->settings) {
    if (spec.use != SettingSpec::kPrototypeOnly) WriteSetting(writer, layer, spec);
    if (spec.name == "PatchStride") writer.LineBreak();
  }
}

void ReadNestedNetwork(const KaldiSource& source, Layer& layer) {
  layer.nested.push_back(WithContext(DescribeNested(layer.nested.size()), source.read_network));
}

// `<Count> n`, then `<Item> i` and a network for each i from 1 to n.
struct NetworkList {
  std::string_view count_tag, item_tag;

  void Read(const KaldiSource& source, Layer& layer) const {
    ExpectToken(source.reader, count_tag);
    for (int count = source.reader.Int(); count > 0; --count) {
      ExpectToken(source.reader, item_tag);
      source.reader.Int();
      ReadNestedNetwork(source, layer);
    }
  }

  void Write(const KaldiSink& sink, std::span<const Model> networks) const {
    const auto line = [&](std::string_view tag, std::size_t number) {
      sink.writer.Token(tag);
      sink.writer.Int(static_cast<int>(number));
      sink.writer.LineBreak();
    };
    line(count_tag, networks.size());
    for (std::size_t index = 0; index < networks.size(); ++index) {
      line(item_tag, index + 1);
      sink.write_network(networks[index]);
    }
  }
};

constexpr NetworkList kBranches{"<NestedNnetCount>", "<NestedNnet>"}, kBases{"<NumBasis>", "<Basis>"};

void ReadRegular(const KaldiSource& source, Layer& layer) {
  if (layer.type->has_indices) layer.indices = source.reader.IntVector();
  if (layer.type->has_nested) ReadNestedNetwork(source, layer);
  for (const TensorSpec& spec : CheckedTensorSpecs(layer)) ReadTensor(source.reader, layer, spec);
}

void WriteRegular(const KaldiSink& sink, const Layer& layer) {
  if (layer.type->has_indices) sink.writer.IntVector(layer.indices);
  if (layer.type->has_nested) sink.write_network(layer.nested.front());
  const std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  // Kaldi starts a lone vector, and an Rbm's matrix, on the settings' line.
  if (!layer.Is("Rbm") && (specs.size() > 1 || (specs.size() == 1 && !specs[0].IsVector())))
    sink.writer.LineBreak();
  for (const TensorSpec& spec : specs) {
    // An empty line parts the two directions.
    if (layer.Is("BlstmProjected") && &spec == &specs[specs.size() / 2]) sink.writer.LineBreak();
    WriteTensor(sink.writer, layer, spec);
  }
}

void ReadParallel(const KaldiSource& source, Layer& layer) {
  kBranches.Read(source, layer);
  ExpectToken(source.reader, "</ParallelComponent>");
}

void WriteParallel(const KaldiSink& sink, const Layer& layer) {
  kBranches.Write(sink, layer.nested);
  sink.writer.Token("</ParallelComponent>");
}

void ReadMultiBasis(const KaldiSource& source, Layer& layer) {
  ExpectToken(source.reader, "<Selector>");
  ReadNestedNetwork(source, layer);
  kBases.Read(source, layer);
}

void WriteMultiBasis(const KaldiSink& sink, const Layer& layer) {
  sink.writer.LineBreak();
  sink.writer.LineBreak();
  sink.writer.Token("<Selector>");
  sink.writer.LineBreak();
  sink.write_network(layer.nested.front());
  sink.writer.LineBreak();
  kBases.Write(sink, std::span(layer.nested).subspan(1));
}

constexpr std::array<std::string_view, 2> kConvolutionTags = {"<Filters>", "<Bias>"};

void ReadConvolution(const KaldiSource& source, Layer& layer) {
  const std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    ExpectToken(source.reader, kConvolutionTags.at(i));
    ReadTensor(source.reader, layer, specs[i]);
  }
}

void WriteConvolution(const KaldiSink& sink, const Layer& layer) {
  sink.writer.LineBreak();
  const std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    sink.writer.Token(kConvolutionTags.at(i));
    sink.writer.LineBreak();
    WriteTensor(sink.writer, layer, specs[i]);
  }
}

// The file has each pool's first frame, then a vector for each pool. The layer has pairs of a first frame and
// a size, and one vector.
void ReadFramePooling(const KaldiSource& source, Layer& layer) {
  ExpectToken(source.reader, "<FrameOffset>");
  const std::vector<int> first_frames = source.reader.IntVector();
  ExpectToken(source.reader, "<FrameWeight>");
  std::vector<float> weights;
  for (const int first : first_frames) {
    const std::vector<float> of_pool = source.reader.Vector();
    layer.indices.insert(layer.indices.end(), {first, static_cast<int>(of_pool.size())});
    weights.insert(weights.end(), of_pool.begin(), of_pool.end());
    CheckLength(std::ssize(weights), "weights");
  }
  const TensorSpec spec = CheckedTensorSpecs(layer).front();
  SetTensor(layer, spec, {1, spec.cols, std::move(weights)});
}

void WriteFramePooling(const KaldiSink& sink, const Layer& layer) {
  std::vector<int> first_frames;
  for (std::size_t i = 0; i < layer.indices.size(); i += 2) first_frames.push_back(layer.indices[i]);
  sink.writer.Token("<FrameOffset>");
  sink.writer.IntVector(first_frames);
  sink.writer.Token("<FrameWeight>");
  std::span<const float> weights = layer.tensors.at("weights").values;
  for (std::size_t i = 1; i < layer.indices.size(); i += 2) {
    sink.writer.Vector(weights.first(layer.indices[i]));
    weights = weights.subspan(layer.indices[i]);
  }
}

void WriteKlHmm(const KaldiSink& sink, const Layer& layer) {
  sink.writer.DoubleMatrix(layer.tensors.at("counts"));
}

void ReadTimeShift(const KaldiSource& source, Layer& layer) {
  ExpectToken(source.reader, "<Shift>");
  layer.indices = {source.reader.Int()};
}

void ReadTransmit(const KaldiSource& /*source*/, Layer& layer) { CopyAllColumns(layer); }

// What follows the settings.
struct Layout {
  std::string_view tag;
  void (*read)(const KaldiSource&, Layer&) = ReadRegular;
  void (*write)(const KaldiSink&, const Layer&) = WriteRegular;
};

constexpr std::array<Layout, 7> kLayouts{{{"ParallelComponent", ReadParallel, WriteParallel},
                                          {"MultiBasisComponent", ReadMultiBasis, WriteMultiBasis},
                                          {"ConvolutionalComponent", ReadConvolution, WriteConvolution},
                                          {"FramePoolingComponent", ReadFramePooling, WriteFramePooling},
                                          {"KlHmm", ReadRegular, WriteKlHmm},
                                          {"TimeShift", ReadTimeShift},
                                          {"Transmit", ReadTransmit}}};

Layout LayoutOf(std::string_view tag) {
  const auto* found =
      std::ranges::find_if(kLayouts, [&](const Layout& layout) { return SameIgnoringCase(layout.tag, tag); });
  return found == kLayouts.end() ? Layout{} : *found;
}

}  // namespace

void ReadKaldiFields(const KaldiSource& source, Layer& layer) {
  ReadSettings(source.reader, layer);
  LayoutOf(layer.read_as).read(source, layer);
  CheckedTensorSpecs(layer);
}

void WriteKaldiFields(const KaldiSink& sink, const Layer& layer) {
  WriteSettings(sink.writer, layer);
  LayoutOf(layer.type->name).write(sink, layer);
}

void CopyAllColumns(Layer& layer) {
  layer.indices.resize(std::clamp(layer.input_dim, 0, kLargestDim));
  std::ranges::iota(layer.indices, 1);
}

}  // namespace senone
