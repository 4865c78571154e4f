#include "support/random_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "nnet/registry.h"
#include "support/matrices.h"

namespace senone {

Model RandomModel(Random& random, int input_dim, const std::vector<LayerSketch>& sketches) {
  Model model;
  for (const LayerSketch& sketch : sketches) {
    const int copies = std::max(static_cast<int>(sketch.indices.size()), 1);
    Layer layer{.type = &Components().Find(sketch.type),
                .input_dim = input_dim,
                .output_dim = sketch.output_dim > 0 ? sketch.output_dim : copies * input_dim,
                .settings = sketch.settings,
                .indices = sketch.indices};
    for (const TensorSpec& spec : CheckedTensorSpecs(layer)) {
      const float limit = spec.IsVector() ? 1 : 2 / std::sqrt(static_cast<float>(spec.cols));
      SetTensor(layer, spec, RandomNarrowMatrix(random, spec.Rows(), spec.cols, limit));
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
