// TNet's model files: text, `<tag> outputs inputs`, then `m rows cols ...` and `v size ...` arrays.
//
// A component that TNet lacks goes under its lower-case Kaldi name, with its tensors in Kaldi's order.
// Settings that differ from what the tag implies stand before the arrays, as `<Name> value`.
#pragma once

#include "io/input.h"
#include "io/output.h"
#include "model/model.h"

namespace senone {

Model ReadTnetModel(Input& input, const Catalog& catalog);

// With `strict`, fails on a component that TNet could not read, and leaves out, with a warning, the training
// settings that TNet has no place for.
void WriteTnetModel(const Model& model, bool strict, Output& output);

}  // namespace senone
