#include "cli/tnet/forward.h"

#include "cli/tnet/progress.h"
#include "nnet/trimming_forwarder.h"

namespace senone {

ForwardCounts ForwardFeatures(
    const TnetTool& tool, const Compute& compute, const Model& model,
    const std::function<void(const UtteranceId&, MatrixView<const float>)>& take_outputs) {
  const auto forwarder = CreateTrimmingForwarder(*compute.device, compute.precision, tool.Htk().margins,
                                                 model.InputDim(), model.layers);
  TnetProgress progress(tool, tool.Traces(TnetTool::kDots));
  const auto take = [&](const UtteranceId& utterance, MatrixView<const float> outputs) {
    take_outputs(utterance, outputs);
    progress.Advance(1);
  };
  const ForwardCounts counts = ForwardUtterances(*tool.OpenFeatures(), *forwarder, model.InputDim(), {take});
  progress.Finish();
  return counts;
}

}  // namespace senone
