// ONNX, which is written but never read. docs/formats.md describes the graph's inputs and outputs.
#pragma once

#include <string>

#include "model/model.h"

namespace senone {

// The file's bytes, for a model that has components. Fails on the first that ONNX cannot hold.
std::string EncodeOnnxModel(const Model& model);

}  // namespace senone
