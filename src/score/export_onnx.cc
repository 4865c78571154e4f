#include "score/export_onnx.h"

#include <utility>
#include <vector>

#include "base/error.h"
#include "bundle/load_model.h"
#include "cumatrix/ops/row_ops.h"
#include "io/output.h"
#include "model/onnx/onnx_format.h"
#include "nnet/registry.h"

namespace senone {
namespace {

// The model, with components at its end that do the scoring: log(y + floor) - log_priors.
Model WithScoringLayers(Scorer scorer) {
  Model& model = scorer.model;
  const int dim = model.layers.empty() ? scorer.input_dim : model.OutputDim();
  const auto add_shift = [&](std::vector<float> shift) {
    model.Append(MakeLayer(Components().Find("AddShift"), dim, dim, {{1, dim, std::move(shift)}}));
  };
  if (scorer.score.apply_log) {
    add_shift(std::vector(dim, kProbabilityFloor));
    model.Append(MakeLayer(Components().Find("Log"), dim, dim));
  }
  for (float& log_prior : scorer.score.log_priors) log_prior = -log_prior;
  if (!scorer.score.log_priors.empty()) add_shift(std::move(scorer.score.log_priors));
  return std::move(model);
}

}  // namespace

void ExportOnnx(ModelBundle bundle, const ScoringOptions& options, const std::string& onnx_name) {
  const std::string source = bundle.transform_name.empty()
                                 ? bundle.network_name
                                 : bundle.transform_name + " followed by " + bundle.network_name;
  const Model model = NonEmpty(WithScoringLayers(options.ScorerFor(std::move(bundle))), source);
  const std::string bytes = WithContext(source, [&] { return EncodeOnnxModel(model); });
  WriteWhole(onnx_name, bytes);
}

}  // namespace senone
