#include "score/scorer.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/log.h"
#include "io/value_reader.h"
#include "model/model_edits.h"
#include "model/model_file.h"
#include "model/run_files.h"
#include "nnet/load_model.h"
#include "nnet/objective.h"
#include "nnet/priors.h"
#include "nnet/registry.h"

namespace senone {
namespace {

bool GivesPosteriors(const Model& model) {
  return EndsInSoftmax(model.layers) || model.layers.back().Is("BlockSoftmax");
}

// Without a transform that keeps the dimension, a run's model would give wrong scores and no error.
void RequireNoTransformForgotten(const std::filesystem::path& network) {
  const std::filesystem::path folder = network.parent_path(), name = folder / kFinalTransform;
  if (std::error_code not_a_path; network.filename() != kFinalModel || !exists(name, not_a_path) ||
                                  !exists(folder / kFeatureMoments, not_a_path))
    return;
  const Model transform = ReadModel(Input::NameOfFile(name), Components());
  const auto changes_nothing = [](const Layer& layer) {
    return layer.Is("Splice") && layer.indices == std::vector{0};
  };
  if (std::ranges::all_of(transform.layers, changes_nothing) || transform.InputDim() != transform.OutputDim())
    return;
  Fail(
      "{} takes features that have been through {}. Give their directory in place of the model, or name that "
      "feature transform. If the features have been through it already, give a copy of the model under "
      "another name",
      network.string(), name.string());
}

ScoreOptions ScoreOptionsFor(const Model& model, const ScoringOptions& options) {
  if (options.no_softmax && options.apply_log) Fail("--no-softmax and --apply-log cannot both be true");
  ScoreOptions score{.apply_log = options.apply_log, .log_priors = {}};
  if (options.class_frame_counts.empty()) return score;
  if (GivesPosteriors(model) && !options.no_softmax && !options.apply_log) {
    Fail("--class-frame-counts subtracts log-priors, so it needs --no-softmax=true or --apply-log=true");
  }
  ReadWholeInput(options.class_frame_counts, [&](ValueReader& reader) {
    const std::vector<float> counts = reader.Vector();
    if (std::ssize(counts) != model.OutputDim())
      Fail("{} counts, but the model has {} outputs", counts.size(), model.OutputDim());
    score.log_priors = LogPriors(counts, options.prior_scale, options.prior_floor);
  });
  if (!AllFinite(score.log_priors))
    Fail("--prior-scale={} makes the log-priors overflow", options.prior_scale);
  return score;
}

}  // namespace

std::string ScoringOptions::Resolve(const std::string& model_or_directory) {
  std::string model_name = model_or_directory;
  if (std::error_code not_a_path; std::filesystem::is_directory(model_or_directory, not_a_path)) {
    model_name = FileIn(model_or_directory, kFinalModel);
    if (feature_transform.empty()) feature_transform = FileIn(model_or_directory, kFinalTransform);
    if (log_likelihoods && class_frame_counts.empty())
      class_frame_counts = FileIn(model_or_directory, kClassCounts);
  }
  if (log_likelihoods && class_frame_counts.empty())
    Fail("--log-likelihoods needs a run's directory, or --class-frame-counts");
  apply_log = apply_log || (log_likelihoods && !no_softmax);
  return model_name;
}

Scorer ScoringOptions::ScorerFor(Model network, const std::string& network_name) const {
  if (feature_transform.empty()) RequireNoTransformForgotten(network_name);
  Model transform = ReadFeatureTransform(feature_transform, network, network_name);
  Model model = NonEmpty(Joined(std::move(transform), std::move(network)), network_name);
  const int input_dim = model.InputDim();
  ScoreOptions score = ScoreOptionsFor(model, *this);
  if (no_softmax && GivesPosteriors(model)) {
    model.layers.pop_back();
  } else if (no_softmax) {
    Warn("--no-softmax has nothing to remove: the last component is <{}>", model.layers.back().type->name);
  }
  return {std::move(model), input_dim, std::move(score)};
}

}  // namespace senone
