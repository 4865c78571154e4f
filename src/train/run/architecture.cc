#include "train/run/architecture.h"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/log.h"
#include "nnet/registry.h"

namespace senone {
namespace {

struct Outline {
  int first_offset, last_offset;
  int layers, width;
};

bool IsFactored(Architecture kind) { return kind == Architecture::kTdnnf || kind == Architecture::kCnnTdnnf; }

Outline OutlineOf(const ArchitectureOptions& options) {
  constexpr std::array<Outline, 5> kOutlines{
      {{-5, 5, 3, 512}, {-2, 2, 5, 256}, {-2, 5, 2, 256}, {3, 5, 2, 256}, {0, 0, 3, 192}}};
  constexpr std::int64_t kHour = 360'000;
  Outline outline = !IsFactored(options.kind)     ? kOutlines.at(static_cast<int>(options.kind))
                    : options.frames < kHour / 4  ? Outline{-3, 2, 6, 256}
                    : options.frames < 2 * kHour  ? Outline{-3, 2, 10, 512}
                    : options.frames < 50 * kHour ? Outline{-3, 2, 12, 768}
                                                  : Outline{-3, 2, 16, 1280};
  // No frame may fall between two outputs.
  outline.first_offset = std::min(outline.first_offset, outline.last_offset + 1 - options.stride);
  if (options.layers > 0) outline.layers = options.layers;
  if (options.width > 0) outline.width = options.width;
  return outline;
}

std::vector<int> OffsetsOf(const Outline& outline) {
  std::vector<int> offsets(outline.last_offset - outline.first_offset + 1);
  std::ranges::iota(offsets, outline.first_offset);
  return offsets;
}

bool NetworkSplices(const ArchitectureOptions& options) {
  return options.stride > 1 || IsFactored(options.kind);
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

  void AddSplice(const std::vector<int>& offsets, int stride = 1) {
    Add(stride > 1 ? "StridedSplice" : "Splice", dim_ * static_cast<int>(offsets.size()),
        stride > 1 ? Settings{{"Stride", stride}} : Settings{}, offsets);
  }

  void AddLinear(int output_dim) {
    Add("LinearTransform", output_dim, {{"ParamStddev", 1 / std::sqrt(static_cast<float>(dim_))}});
  }

  // add_nested() adds the layers that it goes around.
  template <class AddNested>
  void AddBypass(float scale, AddNested add_nested) {
    Model outer = std::exchange(model_, {});
    add_nested();
    Layer bypass{.type = &Components().Find("Bypass"),
                 .input_dim = dim_,
                 .output_dim = dim_,
                 .settings = {{"Scale", scale}}};
    bypass.nested.push_back(std::exchange(model_, std::move(outer)));
    model_.Append(std::move(bypass));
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

// A convolution over the frames that have just been spliced and over frequency. Each frame has `bands` runs
// of `channels` values. Returns the bands that are left.
int AddConvolution(Stack& stack, int bands, int channels, int filters, int step) {
  const int reach = 3 + (bands - 3) % step,
            left = 1 + (bands - reach) / step;  // The patches end at the last band.
  const int inputs = stack.Dim() / bands * reach;
  stack.Add("ConvolutionalComponent", left * filters,
            {{"PatchDim", reach * channels},
             {"PatchStep", step * channels},
             {"PatchStride", bands * channels},
             {"ParamStddev", std::sqrt(2 / static_cast<float>(inputs))},
             {"BiasMean", 0},
             {"BiasRange", 0}});
  stack.Add("Relu", stack.Dim());
  stack.Add("BatchNorm", stack.Dim(), {{"Channels", filters}});
  return left;
}

// Three convolutions, each of which halves the bands.
void AddConvolutions(Stack& stack, int bands, int width) {
  constexpr int kFewestBands = 16;
  if (bands < kFewestBands)
    Fail("--arch=cnn-tdnnf needs at least {} bands, but there are {}; take tdnnf", kFewestBands, bands);
  const int filters = width > 512 ? 64 : 32;
  bands = AddConvolution(stack, bands, 1, filters, 2);
  stack.AddSplice({-1, 0, 1});
  bands = AddConvolution(stack, bands, filters, filters, 2);
  stack.AddSplice({-1, 0, 1});
  AddConvolution(stack, bands, filters, 2 * filters, 2);
}

// Each layer goes through a bottleneck, and sees three frames of that. Those beyond the look-ahead that
// streaming allows see only the past.
void AddFactoredLayers(Stack& stack, const Outline& outline, float dropout) {
  constexpr int kLayersThatLookAhead = 16, kNarrowing = 6;
  constexpr float kBypassScale = 0.66F;
  const auto add_rectified = [&] {
    stack.AddAffine(outline.width, 2);
    stack.Add("Relu", outline.width);
    stack.Add("BatchNorm", outline.width);
    stack.Add("Dropout", outline.width, {{"DropoutRate", dropout}});
  };
  add_rectified();
  for (int index = 0; index < outline.layers; ++index) {
    stack.AddBypass(kBypassScale, [&] {
      stack.AddLinear(RoundUp(CeilDiv(outline.width, kNarrowing), 16));
      stack.AddSplice(index < kLayersThatLookAhead ? std::vector{-1, 0, 1} : std::vector{-2, -1, 0});
      add_rectified();
    });
  }
  stack.AddLinear(RoundUp(CeilDiv(outline.width, 4), 16));
}

void AddOutputLayer(Stack& stack, int num_outputs, Objective objective) {
  if (TakesTranscripts(objective)) {
    // From random outputs, the quickest gain for a flat start is to ignore the input, which it may never
    // unlearn. The biases learn faster, as they have far to go and a batch norm below leaves no other
    // constant.
    stack.Add("AffineTransform", num_outputs,
              {{"ParamStddev", 0}, {"BiasMean", 0}, {"BiasRange", 0}, {"BiasLearnRateCoef", 10}});
  } else {
    stack.AddAffine(num_outputs, 0.5F);
  }
  if (objective != Objective::kMse) stack.Add("Softmax", num_outputs);
}

}  // namespace

Model StandardTransform(const ArchitectureOptions& options, const HostMatrix& moments) {
  Stack stack(moments.cols, 0);
  const std::span<float> shift =
      stack.Add("AddShift", moments.cols, {{"LearnRateCoef", 0}}).tensors.at("shift").values;
  for (int c = 0; c < moments.cols; ++c) shift[c] = -moments(0, c);
  const std::span<float> scale =
      stack.Add("Rescale", moments.cols, {{"LearnRateCoef", 0}}).tensors.at("scale").values;
  for (int c = 0; c < moments.cols; ++c) scale[c] = moments(1, c) == 0 ? 1 : 1 / moments(1, c);
  if (!NetworkSplices(options)) stack.AddSplice(OffsetsOf(OutlineOf(options)));
  return stack.Take();
}

Model StandardModel(const ArchitectureOptions& options, int input_dim, int num_outputs, Objective objective,
                    int seed) {
  const Outline outline = OutlineOf(options);
  Stack stack(input_dim, seed);
  if (options.utterance_mean) {
    stack.AddBypass(1, [&] {
      stack.Add("SimpleSentenceAveragingComponent", input_dim, {{"GradientBoost", 1}});
      stack.Add("Rescale", input_dim, {{"InitParam", -1}, {"LearnRateCoef", 0}});
    });
  }
  if (NetworkSplices(options)) stack.AddSplice(OffsetsOf(outline), options.stride);
  if (options.kind == Architecture::kCnnTdnnf) AddConvolutions(stack, input_dim, outline.width);
  if (IsFactored(options.kind)) {
    AddFactoredLayers(stack, outline, options.dropout.value_or(0.1F));
  } else {
    for (int index = 0; index < outline.layers; ++index) {
      AddHiddenLayer(stack, options.kind, index, outline.width);
      stack.Add("Dropout", stack.Dim(), {{"DropoutRate", options.dropout.value_or(0.2F)}});
    }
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
