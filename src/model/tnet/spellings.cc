#include "model/tnet/spellings.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/size_limits.h"
#include "model/stored_settings.h"

namespace senone {
namespace {

// Memory grows with the values that arrive, so a damaged header cannot claim it.
HostMatrix ReadArray(ValueReader& reader, bool is_vector) {
  ExpectToken(reader, is_vector ? "v" : "m");
  HostMatrix array{is_vector ? 1 : reader.Int(), reader.Int(), {}};
  if (is_vector) {
    CheckLength(array.cols, "values");
  } else {
    CheckMatrixSize(array.rows, array.cols);
  }
  for (int count = array.rows * array.cols; count > 0; --count) array.values.push_back(reader.Float());
  return array;
}

void ReadArrays(ValueReader& reader, Layer& layer, std::span<const TensorSpec> specs) {
  for (const TensorSpec& spec : specs) SetTensor(layer, spec, ReadArray(reader, spec.IsVector()));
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

void WriteCount(ValueWriter& writer, std::size_t count) {
  writer.Int(static_cast<int>(count));
  writer.LineBreak();
}

// TNet never trains these.
Layer::Settings Frozen(const Layer& /*layer*/) { return {{"LearnRateCoef", 0}}; }

// <recurrent> keeps its two matrices side by side, as the one that multiplies [x(t); y(t-1)].

void ReadRecurrent(const TnetSource& source, Layer& layer) {
  const std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  const int inputs = layer.input_dim, outputs = layer.output_dim;
  const TensorSpec joined{"weights", outputs, inputs + outputs, {}};
  SetTensor(layer, joined, ReadArray(source.reader, false));
  const HostMatrix both = std::move(layer.tensors.extract(joined.name).mapped());
  SetTensor(layer, specs[0], both.Block(0, outputs, 0, inputs));
  SetTensor(layer, specs[1], both.Block(0, outputs, inputs, outputs));
  ReadArrays(source.reader, layer, std::span(specs).last(1));
}

void WriteRecurrent(const TnetSink& sink, const Layer& layer) {
  WriteSideBySide(sink.writer, {&layer.tensors.at("w_x"), &layer.tensors.at("w_r")});
  WriteVector<float>(sink.writer, layer.tensors.at("bias").values);
}

// <transpose> C is the Copy with y[d C + c] = x[c D + d], where D = inputs / C.

std::vector<int> TransposedColumns(int dim, int context) {
  std::vector<int> columns(dim);
  for (int i = 0; i < dim; ++i) columns[i] = i % context * (dim / context) + i / context + 1;
  return columns;
}

// The C that a transposing Copy would have: the second column comes after all of the first feature's.
int ContextLength(const Layer& layer) {
  const auto second = std::ranges::find(layer.indices, 2);
  return second == layer.indices.end() ? 1 : std::max(static_cast<int>(second - layer.indices.begin()), 1);
}

bool Transposes(const Layer& layer) {
  const int context = ContextLength(layer);
  return layer.input_dim % context == 0 && layer.indices == TransposedColumns(layer.input_dim, context);
}

void ReadTranspose(const TnetSource& source, Layer& layer) {
  const int context = source.reader.Int(), dim = layer.input_dim;
  if (dim < 1 || dim > kLargestDim || context < 1 || dim % context != 0)
    Fail("{} inputs are not {} frames of one size", dim, context);
  layer.indices = TransposedColumns(dim, context);
}

void WriteTranspose(const TnetSink& sink, const Layer& layer) {
  WriteCount(sink.writer, ContextLength(layer));
}

// <sharedlinearity> and <blocklinearity> are convolutions whose patches are slices of the input.

int SliceCount(const Layer& layer) { return layer.input_dim / layer.Count("PatchDim"); }

Layer::Settings SliceSettings(const Layer& layer, int slices) {
  const auto width = static_cast<float>(layer.input_dim / slices);  // NOLINT(bugprone-integer-division)
  return {{"PatchDim", width}, {"PatchStep", width}, {"PatchStride", static_cast<float>(layer.input_dim)}};
}

Layer::Settings SliceSettings(const Layer& layer, int slices, float coefficient) {
  Layer::Settings settings = SliceSettings(layer, slices);
  settings["LearnRateCoef"] = settings["BiasLearnRateCoef"] = coefficient;
  return settings;
}

bool IsSliced(const Layer& layer) {
  return layer.Count("PatchStep") == layer.Count("PatchDim") && layer.Count("PatchStride") == layer.input_dim;
}

void CutIntoSlices(Layer& layer, int slices) {
  if (slices < 1 || layer.input_dim % slices != 0 || layer.output_dim % slices != 0)
    Fail("{} inputs and {} outputs cannot be cut into {} blocks", layer.input_dim, layer.output_dim, slices);
  for (const auto& [name, value] : SliceSettings(layer, slices)) layer.settings[name] = value;
}

// TNet sums the gradient over the slices and divides the step by their number.
Layer::Settings SharedSettings(const Layer& layer) {
  return SliceSettings(layer, SliceCount(layer), 1 / static_cast<float>(SliceCount(layer)));
}

void ReadShared(const TnetSource& source, Layer& layer) {
  CutIntoSlices(layer, source.reader.Int());
  ReadTnetPayload(source, layer);
}

void WriteShared(const TnetSink& sink, const Layer& layer) {
  WriteCount(sink.writer, SliceCount(layer));
  WriteTnetPayload(sink, layer);
}

Layer::Settings BlockSettings(const Layer& layer) {
  return layer.Is("LinearTransform") ? Frozen(layer) : SliceSettings(layer, SliceCount(layer), 0);
}

bool HasBlocksAndNoBias(const Layer& layer) {
  return IsSliced(layer) && SliceCount(layer) > 1 && layer.Setting("BiasLearnRateCoef") == 0 &&
         std::ranges::all_of(layer.tensors.at("bias").values, [](float value) { return value == 0; });
}

// With one block it is a LinearTransform.
void ReadBlocks(const TnetSource& source, Layer& layer) {
  HostMatrix block = ReadArray(source.reader, false);
  const int blocks = block.rows > 0 ? layer.output_dim / block.rows : 0;
  if (blocks > 1) {
    CutIntoSlices(layer, blocks);
  } else {
    layer.type = &source.catalog.Find("LinearTransform");
  }
  const std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  SetTensor(layer, specs[0], std::move(block));
  if (blocks > 1) SetTensor(layer, specs[1], HostMatrix::Zeros(1, specs[1].cols));
}

void WriteBlocks(const TnetSink& sink, const Layer& layer) {
  WriteSideBySide(sink.writer, {&layer.tensors.at("linearity")});
}

// <discretelinearity> is a ParallelComponent of affine layers, with their biases in one vector.

bool IsBlockDiagonal(const Layer& layer) {
  return std::ranges::all_of(layer.nested, [](const Model& block) {
    const Layer& only = block.layers.front();
    return block.layers.size() == 1 && only.Is("AffineTransform") &&
           std::ranges::all_of(only.type->settings, [&](const SettingSpec& spec) {
             return spec.use == SettingSpec::kPrototypeOnly || only.Setting(spec.name) == spec.fallback;
           });
  });
}

void ReadDiagonal(const TnetSource& source, Layer& layer) {
  const LayerType& affine = source.catalog.Find("AffineTransform");
  std::vector<HostMatrix> matrices;
  std::int64_t outputs = 0;
  for (int count = source.reader.Int(); count > 0; --count) {
    const HostMatrix& matrix = matrices.emplace_back(ReadArray(source.reader, false));
    if (matrix.rows == 0) Fail("a block is {} x {}", matrix.rows, matrix.cols);
    source.budget.Charge({&affine, matrix.cols, matrix.rows});
    outputs += matrix.rows;
  }
  const HostMatrix bias = ReadArray(source.reader, true);
  if (bias.cols != outputs) Fail("the blocks give {} outputs, but the bias has {}", outputs, bias.cols);
  int first = 0;
  for (const HostMatrix& matrix : matrices) {
    layer.nested.push_back(
        {{MakeLayer(affine, matrix.cols, matrix.rows, {matrix, bias.Block(0, 1, first, matrix.rows)})}});
    first += matrix.rows;
  }
}

void WriteDiagonal(const TnetSink& sink, const Layer& layer) {
  WriteCount(sink.writer, layer.nested.size());
  std::vector<float> bias;
  for (const Model& block : layer.nested) {
    const auto& tensors = block.layers.front().tensors;
    WriteSideBySide(sink.writer, {&tensors.at("linearity")});
    bias.insert(bias.end(), tensors.at("bias").values.begin(), tensors.at("bias").values.end());
  }
  WriteVector<float>(sink.writer, bias);
}

// <sparselinearity> may lack its mask, and may have a matrix after it that TNet ignores too.
void ReadSparse(const TnetSource& source, Layer& layer) {
  const std::vector<TensorSpec> specs = CheckedTensorSpecs(layer);
  ReadArrays(source.reader, layer, std::span(specs).first(2));
  const auto matrix_follows = [&] { return SameIgnoringCase(source.input.PeekWord(), "m"); };
  if (matrix_follows()) ReadArrays(source.reader, layer, std::span(specs).last(1));
  if (matrix_follows()) ReadArray(source.reader, false);
  Random unused = SeededRandom(0, RandomUse::kInitialWeights);
  InitializeTensors(layer, unused);
}

// <rbmsparse> ends in its sparsity cost.

Layer::Settings OwnCost(const Layer& layer) { return {{"SparsityCost", layer.Setting("SparsityCost")}}; }

void ReadRbmSparse(const TnetSource& source, Layer& layer) {
  ReadTnetPayload(source, layer);
  layer.settings["SparsityCost"] = source.reader.Float();
}

void WriteRbmSparse(const TnetSink& sink, const Layer& layer) {
  WriteTnetPayload(sink, layer);
  sink.writer.Float(layer.Setting("SparsityCost"));
  sink.writer.LineBreak();
}

// A tag is read by its first entry. A layer that has no tag yet is written by the first entry that fits.
const std::array<TnetSpelling, 19> kSpellings{{
    {"biasedlinearity", "AffineTransform"},
    {.tag = "recurrent", .type_name = "CuRecurrent", .read = ReadRecurrent, .write = WriteRecurrent},
    {"sigmoid", "Sigmoid"},
    {"softmax", "Softmax"},
    {"blocksoftmax", "BlockSoftmax"},
    {"log", "Log"},
    {"expand", "Splice"},
    {"bias", "AddShift", Frozen},
    {"window", "Rescale", Frozen},
    {"copy", "Copy"},
    {.tag = "transpose",
     .type_name = "Copy",
     .read = ReadTranspose,
     .write = WriteTranspose,
     .fits = Transposes},
    {"blocklinearity", "ConvolutionalComponent", BlockSettings, ReadBlocks, WriteBlocks, HasBlocksAndNoBias},
    {"blocklinearity", "LinearTransform", BlockSettings, ReadBlocks, WriteBlocks},
    {"sharedlinearity", "ConvolutionalComponent", SharedSettings, ReadShared, WriteShared, IsSliced},
    {"blockarray", "ParallelComponent"},
    {.tag = "discretelinearity",
     .type_name = "ParallelComponent",
     .read = ReadDiagonal,
     .write = WriteDiagonal,
     .fits = IsBlockDiagonal},
    {.tag = "sparselinearity", .type_name = "SparseLinearity", .read = ReadSparse},
    {"rbm", "Rbm"},
    {"rbmsparse", "RbmSparse", OwnCost, ReadRbmSparse, WriteRbmSparse},
}};

}  // namespace

void ReadTnetPayload(const TnetSource& source, Layer& layer) {
  ValueReader& reader = source.reader;
  if (layer.type->has_indices) {
    ExpectToken(reader, "v");
    const int count = reader.Int();
    CheckLength(count, "values");
    while (std::ssize(layer.indices) < count) layer.indices.push_back(reader.Int());
  }
  for (int count = layer.type->has_nested ? reader.Int() : 0; count > 0; --count) {
    ExpectToken(reader, "<block>");
    ExpectToken(reader, std::to_string(layer.nested.size() + 1));
    layer.nested.push_back(WithContext(DescribeNested(layer.nested.size()), source.read_block));
  }
  ReadArrays(reader, layer, CheckedTensorSpecs(layer));
}

void WriteTnetPayload(const TnetSink& sink, const Layer& layer) {
  ValueWriter& writer = sink.writer;
  if (layer.type->has_indices) WriteVector<int>(writer, layer.indices);
  if (layer.type->has_nested) WriteCount(writer, layer.nested.size());
  for (std::size_t index = 0; index < layer.nested.size(); ++index) {
    writer.Token("<block>");
    WriteCount(writer, index + 1);
    sink.write_block(layer.nested[index]);
    writer.Token("<endblock>");
    writer.LineBreak();
  }
  for (const TensorSpec& spec : CheckedTensorSpecs(layer)) {
    const HostMatrix& tensor = layer.tensors.at(spec.name);
    if (spec.IsVector()) {
      WriteVector<float>(writer, tensor.values);
    } else {
      WriteSideBySide(writer, {&tensor});
    }
  }
}

const TnetSpelling* SpellingOfTag(std::string_view lower_case_tag) {
  const auto* found = std::ranges::find(kSpellings, lower_case_tag, &TnetSpelling::tag);
  return found == kSpellings.end() ? nullptr : found;
}

const TnetSpelling* SpellingOfLayer(const Layer& layer) {
  const TnetSpelling* chosen = nullptr;
  for (const TnetSpelling& spelling : kSpellings) {
    const bool preferred = chosen == nullptr || spelling.tag == layer.read_as;
    if (preferred && layer.Is(spelling.type_name) && spelling.fits(layer)) chosen = &spelling;
  }
  return chosen;
}

}  // namespace senone
