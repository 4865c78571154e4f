#pragma once

#include <string>
#include <vector>

#include "model/model.h"

namespace senone {

struct LayerSketch {
  std::string type;
  int output_dim = 0;  // 0 if it follows from the input's.
  decltype(Layer::settings) settings = {};
  std::vector<int> indices = {};
};

// Every tensor is random, exact in bfloat16, and large enough to matter to the output.
Model RandomModel(Random& random, int input_dim, const std::vector<LayerSketch>& sketches);

// "Sigmoid Splice ...", for messages.
std::string TypeNames(const Model& model);

}  // namespace senone
