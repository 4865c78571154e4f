#include "support/random_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "nnet/registry.h"
#include "support/matrices.h"

namespace senone {

LayerSketch StridedSpliceAt(int stride, std::vector<int> offsets) {
  return {"StridedSplice", 0, {{"Stride", static_cast<float>(stride)}}, std::move(offsets)};
}

LayerSketch Bypassing(int dim, std::vector<LayerSketch> layers, float scale) {
  return {"Bypass", 0, {{"Scale", scale}}, {}, {{dim, std::move(layers)}}};
}

LayerSketch FrozenBatchNorm(int channels) {
  return {"BatchNorm", 0, {{"Channels", static_cast<float>(channels)}, {"LearnRateCoef", 0}}};
}

LayerSketch FactoredLayer(int dim, int bottleneck) {
  return Bypassing(dim, {{.type = "Splice", .indices = {-1, 0}},
                         {"LinearTransform", bottleneck},
                         {.type = "Splice", .indices = {0, 1}},
                         {"AffineTransform", dim},
                         {"Tanh"},
                         FrozenBatchNorm()});
}

std::vector<std::vector<LayerSketch>> IntricateSpecimens() {
  const auto patches = [](int outputs, float dim, float step, float stride) -> LayerSketch {
    return {
        "ConvolutionalComponent", outputs, {{"PatchDim", dim}, {"PatchStep", step}, {"PatchStride", stride}}};
  };
  const auto pools = [](const char* type, int outputs, float size, float step, float stride) -> LayerSketch {
    return {type, outputs, {{"PoolSize", size}, {"PoolStep", step}, {"PoolStride", stride}}};
  };
  const auto units = [](const char* type, float visible, float hidden) -> LayerSketch {
    return {type, 4, {{"VisibleType", visible}, {"HiddenType", hidden}}};
  };
  const auto averaging = [](float only_summing) -> LayerSketch {
    return {"SimpleSentenceAveragingComponent",
            0,
            {{"GradientBoost", 1}, {"Shrinkage", 2}, {"OnlySumming", only_summing}}};
  };
  const auto holding = [](const char* type, int outputs, std::vector<NetworkSketch> nested) -> LayerSketch {
    return {type, outputs, {}, {}, std::move(nested)};
  };
  const LayerSketch inner =
      holding("ParallelComponent", 5, {{1, {{"Tanh"}}}, {2, {{"AffineTransform", 4}, {"Sigmoid"}}}});
  // The Sigmoid keeps every basis well above the share at which it is left out.
  const NetworkSketch selector{2, {{"AffineTransform", 2}, {"Sigmoid"}, {"Softmax"}}};
  return {
      {{.type = "Copy", .output_dim = 7, .indices = {6, 1, 1, 3, 6, 2, 1}}},
      {{.type = "Copy", .indices = {2, 3, 6, 1, 4, 5}}},
      {{.type = "Copy", .indices = {2, 3, 6, 1, 4, 4}}},
      {{.type = "BlockSoftmax", .indices = {3, 1, 2}}},
      {patches(6, 2, 1, 3)},
      {patches(128, 2, 1, 3)},  // So many filters that their outputs have no gaps.
      {{"Tanh"}, patches(12, 2, 2, 6), {"Sigmoid"}, patches(4, 4, 2, 6)},
      {pools("MaxPoolingComponent", 4, 2, 1, 2)},
      {pools("MaxPoolingComponent", 2, 5, 1, 1)},
      {pools("AveragePoolingComponent", 2, 5, 1, 1)},
      {pools("AveragePoolingComponent", 4, 1, 2, 2)},
      {{"FramePoolingComponent", 6, {{"FeatureDim", 2}}, {0, 3, 2, 1, 1, 2}}},
      {units("Rbm", 1, 0)},
      {units("Rbm", 0, 1)},
      {units("RbmSparse", 0, 0)},
      {averaging(0)},
      {averaging(1)},
      {holding("SentenceAveragingComponent", 9, {{6, {{"AffineTransform", 3}, {"Tanh"}}}})},
      {holding(
          "ParallelComponent", 12,
          {{3, {inner}}, {1, {{.type = "Splice", .indices = {-1, 0, 2}}, {"Lstm", 3}}}, {2, {{"Lstm", 4}}}})},
      {holding("MultiBasisComponent", 3,
               {selector, {4, {{"AffineTransform", 3}}}, {4, {{"LinearTransform", 3}, {"Tanh"}}}})},
      {StridedSpliceAt(3, {-1, 0, 1})},
      {FrozenBatchNorm(3)},
      {FactoredLayer(6, 3)},
      // Patches that are copied eight values at a time, with and without an overlap.
      {{"LinearTransform", 48}, patches(6, 16, 8, 24)},
      {{"LinearTransform", 32}, {"Tanh"}, patches(16, 8, 8, 16), {"Tanh"}, patches(3, 16, 8, 16)}};
}

Model RandomModel(Random& random, int input_dim, const std::vector<LayerSketch>& sketches) {
  Model model;
  for (const LayerSketch& sketch : sketches) {
    const int copies = sketch.type.ends_with("Splice") ? static_cast<int>(sketch.indices.size()) : 1;
    Layer layer{.type = &Components().Find(sketch.type),
                .input_dim = input_dim,
                .output_dim = sketch.output_dim > 0 ? sketch.output_dim : copies * input_dim,
                .settings = sketch.settings,
                .indices = sketch.indices};
    for (const NetworkSketch& nested : sketch.nested)
      layer.nested.push_back(RandomModel(random, nested.input_dim, nested.layers));
    for (const TensorSpec& spec : CheckedTensorSpecs(layer)) {
      const float limit = spec.IsVector() ? 1 : 2 / std::sqrt(static_cast<float>(spec.cols));
      HostMatrix values = RandomNarrowMatrix(random, spec.Rows(), spec.cols, limit);
      if (spec.name == "variance") {
        for (float& value : values.values) value = std::max(std::abs(value), 0.25F);
      }
      SetTensor(layer, spec, std::move(values));
    }
    input_dim = layer.output_dim;
    model.Append(std::move(layer));
  }
  return model;
}

std::string TypeNames(const Model& model) {
  std::string names;
  for (const Layer& layer : model.layers) names += (names.empty() ? "" : " ") + layer.type->name;
  return names;
}

}  // namespace senone
