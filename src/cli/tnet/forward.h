#pragma once

#include "cli/tnet/tool.h"
#include "score/forward_utterances.h"

namespace senone {

// Runs the tool's features through the model, and shows the progress that -T asks for.
ForwardCounts ForwardFeatures(
    const TnetTool& tool, const Compute& compute, const Model& model,
    const std::function<void(const UtteranceId&, MatrixView<const float>)>& take_outputs);

}  // namespace senone
