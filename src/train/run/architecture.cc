#include "train/run/architecture.h"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "nnet/registry.h"

namespace senone {
namespace {

struct Outline {
  int first_offset, last_offset;
  int layers, width;
};

Outline OutlineOf(Architecture kind) {
  constexpr std::array<Outline, 5> kOutlines{
      {{-5, 5, 3, 512}, {-2, 2, 5, 256}, {-2, 5, 2, 256}, {3, 5, 2, 256}, {0, 0, 3, 192}}};
  return kOutlines.at(static_cast<int>(kind));
}

// Appends layers, each taking what the last one gives.
class Stack {
 public:
  using Settings = decltype(Layer::settings);

  Stack(int input_dim, int seed) : dim_(input_dim), random_(SeededRandom(seed, RandomUse::kInitialWeights)) {}

  int Dim() const { return dim_; }
  Model Take() { return std::move(model_); }

  Layer& Add(std::string_view type, int output_dim, Settings settings = {}, std::vector<int> indices = {}) {
    Layer layer{&Components().Find(type),
                std::exchange(dim_, output_dim),
                output_dim,
                std::move(settings),
                std::move(indices),
                {}};
    InitializeTensors(layer, random_);
    model_.Append(std::move(layer));
    return model_.layers.back();
  }

  void AddSplice(const std::vector<int>& offsets) {
    Add("Splice", dim_ * static_cast<int>(offsets.size()), {}, offsets);
  }

  // A gain of 2 keeps the variance through a rectifier.
  void AddAffine(int output_dim, float gain) {
    Add("AffineTransform", output_dim,
        {{"ParamStddev", std::sqrt(gain / static_cast<float>(dim_))}, {"BiasMean", 0}, {"BiasRange", 0}});
  }

 private:
  int dim_;
  Random random_;
  Model model_;
};

void AddHiddenLayer(Stack& stack, Architecture kind, int index, int width) {
  const float range = 1 / std::sqrt(static_cast<float>(width));
  const int projection = (width + 1) / 2;
  if (kind == Architecture::kDnn || kind == Architecture::kTdnn) {
    const int reach = index < 2 ? 1 : 3;
    if (kind == Architecture::kTdnn && index > 0) stack.AddSplice({-reach, 0, reach});
    stack.AddAffine(width, 2);
    stack.Add("Relu", width);
  } else if (kind == Architecture::kRnn) {
    stack.Add("CuRecurrent", width, {{"ParamScale", 2 * range}});
  } else {
    const bool both_ways = kind == Architecture::kBlstm;
    stack.Add(both_ways ? "BlstmProjected" : "LstmProjected", both_ways ? 2 * projection : projection,
              {{"CellDim", static_cast<float>(width)}, {"ParamRange", 1.5F * range}});
  }
  // The others keep to components that Kaldi can read.
  if (kind == Architecture::kTdnn || kind == Architecture::kRnn) stack.Add("LayerNorm", stack.Dim());
}

void AddOutputLayer(Stack& stack, int num_outputs, Objective objective) {
  stack.AddAffine(num_outputs, 0.5F);
  if (objective == Objective::kXent) stack.Add("Softmax", num_outputs);
}

}  // namespace

Model StandardTransform(Architecture kind, const HostMatrix& moments) {
  Stack stack(moments.cols, 0);
  const std::span<float> shift =
      stack.Add("AddShift", moments.cols, {{"LearnRateCoef", 0}}).tensors.at("shift").values;
  for (int c = 0; c < moments.cols; ++c) shift[c] = -moments(0, c);
  const std::span<float> scale =
      stack.Add("Rescale", moments.cols, {{"LearnRateCoef", 0}}).tensors.at("scale").values;
  for (int c = 0; c < moments.cols; ++c) scale[c] = moments(1, c) == 0 ? 1 : 1 / moments(1, c);
  const Outline outline = OutlineOf(kind);
  std::vector<int> offsets(outline.last_offset - outline.first_offset + 1);
  std::iota(offsets.begin(), offsets.end(), outline.first_offset);
  stack.AddSplice(offsets);
  return stack.Take();
}

Model StandardModel(const ArchitectureOptions& options, int input_dim, int num_outputs, Objective objective,
                    int seed) {
  const Outline outline = OutlineOf(options.kind);
  Stack stack(input_dim, seed);
  for (int index = 0; index < (options.layers > 0 ? options.layers : outline.layers); ++index) {
    AddHiddenLayer(stack, options.kind, index, options.width > 0 ? options.width : outline.width);
    stack.Add("Dropout", stack.Dim(), {{"DropoutRate", options.dropout}});
  }
  AddOutputLayer(stack, num_outputs, objective);
  return stack.Take();
}

Model StandardOutputLayer(int input_dim, int num_outputs, Objective objective, int seed) {
  Stack stack(input_dim, seed);
  AddOutputLayer(stack, num_outputs, objective);
  return stack.Take();
}

}  // namespace senone
