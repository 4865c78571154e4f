// The job of nnet-copy --format=onnx.
#pragma once

#include <string>

#include "score/scorer.h"

namespace senone {

// Writes a graph that gives what nnet-forward gives with the same options. A file is replaced atomically.
void ExportOnnx(ModelBundle bundle, const ScoringOptions& options, const std::string& onnx_name);

}  // namespace senone
