#pragma once

#include <string>

#include "model/model.h"

namespace senone {

// What nnet-info prints: Kaldi's summary lines, then each component with its settings and statistics.
std::string ModelInfo(const Model& model, const Catalog& catalog);

}  // namespace senone
