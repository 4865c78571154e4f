// Reading a model in whichever format it has, and writing it back.
#pragma once

#include <string_view>

#include "model/model.h"

namespace senone {

Model ReadModel(std::string_view name, const Catalog& catalog);
Model InitializeModel(std::string_view prototype_name, const Catalog& catalog, int seed);
// The file may have been given as a model, so it runs no command even if it is a prototype.
Model ReadOrInitializeModel(std::string_view name, const Catalog& catalog, int seed);

struct ModelEncoding {
  bool binary = true;   // For Kaldi's format; TNet's is always text.
  bool strict = false;  // Write only what the format's original program can read.
};

// Writes the model in its own format. A file is replaced atomically.
void WriteModel(const Model& model, const Catalog& catalog, ModelEncoding encoding, std::string_view name);

}  // namespace senone
