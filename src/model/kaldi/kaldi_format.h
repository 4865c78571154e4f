// Kaldi nnet1's model files, text and binary.
#pragma once

#include "io/input.h"
#include "io/output.h"
#include "model/model.h"

namespace senone {

Model ReadKaldiModel(Input& input, const Catalog& catalog);

// With `strict`, fails on a component that Kaldi could not read.
void WriteKaldiModel(const Model& model, const Catalog& catalog, bool binary, bool strict, Output& output);

// Calls `use` with the layer as Kaldi spells it: a Relu is a ParametricRelu with fixed slopes 1 and 0.
void WithKaldiSpelling(const Layer& layer, const Catalog& catalog,
                       const std::function<void(const Layer&)>& use);

}  // namespace senone
