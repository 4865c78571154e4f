#pragma once

#include <string>
#include <vector>

#include "model/model.h"

namespace senone {

struct NetworkSketch;

struct LayerSketch {
  std::string type;
  int output_dim = 0;  // 0 if it follows from the input's.
  decltype(Layer::settings) settings = {};
  std::vector<int> indices = {};
  std::vector<NetworkSketch> nested;
};

struct NetworkSketch {
  int input_dim;
  std::vector<LayerSketch> layers;
};

LayerSketch StridedSpliceAt(int stride, std::vector<int> offsets);
LayerSketch Bypassing(int dim, std::vector<LayerSketch> layers, float scale = 0.75F);
LayerSketch FrozenBatchNorm(int channels = 0);

// A factored TDNN layer in its Bypass, which reads one frame to either side.
LayerSketch FactoredLayer(int dim, int bottleneck);

constexpr int kSpecimenInputs = 6;

// Networks that end in the components whose sizes, indices or nested networks have to fit together.
std::vector<std::vector<LayerSketch>> IntricateSpecimens();

// Every tensor is random, exact in bfloat16, and large enough to matter to the output.
Model RandomModel(Random& random, int input_dim, const std::vector<LayerSketch>& sketches);

// "Sigmoid Splice ...", for messages.
std::string TypeNames(const Model& model);

}  // namespace senone
