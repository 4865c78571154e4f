// TFeaCat and TFeaCatCu: a model's outputs as HTK files.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/log.h"
#include "cli/tnet/forward.h"
#include "io/htk/writer.h"
#include "model/model_edits.h"
#include "nnet/trimming_forwarder.h"

namespace senone {
namespace {

void TakeLogarithms(std::vector<float>& values, const char* key) {
  for (float& value : values) {
    if (value < 0) Fail("{} takes logarithms, but an output is {}", key, value);
    value = std::log(std::max(value, std::numeric_limits<float>::min()));
  }
}

// x = sqrt(-2 ln y), at which a unit Gaussian's log-likelihood is ln y plus a constant.
void BypassGmm(std::vector<float>& values) {
  TakeLogarithms(values, "GMMBYPASS");
  if (std::ranges::any_of(values, [](float logarithm) { return logarithm > 0; }))
    Fail("GMMBYPASS needs posteriors, but an output is above 1");
  for (float& value : values) value = std::sqrt(std::abs(2 * value));
}

void WriteOutputs(TnetTool& tool) {
  Renaming names;
  if (tool.IsForGpu()) names.extension = "fea";
  bool gmm_bypass = false, log_posterior = false;
  HtkSettings& settings = tool.Settings();
  tool.AddFeatureTransform();
  settings.Add({"TARGETPARAMDIR", "The outputs' folder", 'l'}, "each logical name's",
               [&](const std::string& text) { names.directory = text.empty() ? "." : text; });
  settings.Add({"TARGETPARAMEXT", "Their extension", 'y'}, names.extension.value_or("each logical name's"),
               [&](const std::string& text) { names.extension = text; });
  settings.Add({"GMMBYPASS", "Write sqrt(-2 ln y), for a decoder with unit Gaussians"}, &gmm_bypass);
  settings.Add({"LOGPOSTERIOR", "Write ln y"}, &log_posterior);
  tool.Parse();

  auto [transform, network] = tool.ReadModels();
  const Model model = Joined(std::move(transform), std::move(network));
  OutputGroup files;
  HtkWriter writer(names, tool.Htk().ByteOrder(), files);
  const auto write = [&](const UtteranceId& utterance, MatrixView<const float> outputs) {
    HostMatrix frames = CopyOfOutputs(outputs);
    if (gmm_bypass) BypassGmm(frames.values);
    if (log_posterior) TakeLogarithms(frames.values, "LOGPOSTERIOR");
    writer.Write(utterance, ViewOf(frames));
  };
  const ForwardCounts counts = ForwardFeatures(tool, tool.OpenDevice(), model, write);
  files.Commit();
  if (tool.Traces(TnetTool::kProgress)) tool.PrintFinished(tool.Name(), counts.frames);
}

}  // namespace

int RunTFeaCat(TnetDevice device, int argc, const char* const* argv) {
  const TnetUsage usage{"TFeaCat", device, "TFEACAT",
                        "Runs HTK features through a model, and writes an HTK file for each.",
                        "-H final.nnet -S test.scp -l posteriors -y htk --GMMBYPASS=TRUE"};
  return TnetTool::Run(usage, argc, argv, WriteOutputs);
}

}  // namespace senone
