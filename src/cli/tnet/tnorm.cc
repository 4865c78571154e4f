// TNorm and TNormCu: the <bias> and <window> that give a transform's outputs zero mean and unit variance.
#include <cmath>
#include <utility>

#include "base/log.h"
#include "cli/tnet/forward.h"
#include "io/feature_moments.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "nnet/trimming_forwarder.h"

namespace senone {
namespace {

Layer FrozenLayer(std::string_view type, const std::string& tensor, HostMatrix values) {
  const int dim = values.cols;
  return {&Components().Find(type), dim, dim, {{"LearnRateCoef", 0}}, {}, {{tensor, std::move(values)}}};
}

Model NormalisationFor(const FeatureMoments& moments) {
  HostMatrix shift = HostMatrix::Zeros(1, moments.Dim()), scale = shift;
  int constant = 0;
  for (int c = 0; c < moments.Dim(); ++c) {
    const double mean = moments.Mean(c), variance = moments.Variance(c);
    const bool varies = !moments.IsConstant(c);
    shift(0, c) = static_cast<float>(-mean);
    scale(0, c) = varies ? static_cast<float>(1 / std::sqrt(variance)) : 1;
    constant += varies ? 0 : 1;
  }
  if (constant > 0) Warn("{} of the {} values never change, so their scale is 1", constant, moments.Dim());
  return {{FrozenLayer("AddShift", "shift", shift), FrozenLayer("Rescale", "scale", scale)},
          ModelFormat::kTnet};
}

void WriteNormalisation(TnetTool& tool) {
  std::string target;
  tool.Settings().Add({"TARGETMMF", "The file to write, which is to be appended to the model"}, &target);
  tool.Parse();
  if (target.empty()) Fail("no output is given; name one with --TARGETMMF");

  const Model transform = tool.ReadModels().network;
  const std::string output = TnetTool::AsOutput(target);
  FeatureMoments moments;
  ForwardFeatures(tool, tool.OpenDevice(), transform,
                  [&](const UtteranceId& /*utterance*/, MatrixView<const float> outputs) {
                    moments.Add(CopyOfOutputs(outputs));
                  });
  if (moments.Frames() == 0) Fail("{} holds no frames", tool.Features().name);
  WriteModel(NormalisationFor(moments), Components(), {}, output);
  tool.PrintFinished(tool.Name(), moments.Frames());
  TnetTool::Print(fmt::format("frames: {}\n", moments.Frames()));
}

}  // namespace

int RunTNorm(TnetDevice device, int argc, const char* const* argv) {
  const TnetUsage usage{
      "TNorm", device, "TNORM",
      "Writes the <bias> and <window> that give a transform's outputs zero mean and unit variance.",
      "-H splice.nnet -S train.scp --STARTFRMEXT=5 --ENDFRMEXT=5 --TARGETMMF=splice.norm"};
  return TnetTool::Run(usage, argc, argv, WriteNormalisation);
}

}  // namespace senone
