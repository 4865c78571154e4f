#include "score/scorer.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/log.h"
#include "bundle/load_model.h"
#include "bundle/run_files.h"
#include "model/model_edits.h"
#include "nnet/objective.h"
#include "nnet/priors.h"

namespace senone {
namespace {

bool GivesPosteriors(const Model& model) {
  return EndsInSoftmax(model.layers) || model.layers.back().Is("BlockSoftmax");
}

ScoreOptions ScoreOptionsFor(const Model& model, const ModelBundle& bundle, const ScoringOptions& options) {
  if (options.no_softmax && options.apply_log) Fail("--no-softmax and --apply-log cannot both be true");
  ScoreOptions score{.apply_log = options.apply_log || (options.log_likelihoods && !options.no_softmax),
                     .log_priors = {}};
  if (bundle.counts_name.empty()) return score;
  if (GivesPosteriors(model) && !options.no_softmax && !score.apply_log) {
    Fail("--class-frame-counts subtracts log-priors, so it needs --no-softmax=true or --apply-log=true");
  }
  WithContext(bundle.counts_name, [&] {
    const std::vector<float>& counts = bundle.class_counts;
    if (std::ssize(counts) != model.OutputDim())
      Fail("{} counts, but the model has {} outputs", counts.size(), model.OutputDim());
    score.log_priors = LogPriors(counts, options.prior_scale, options.prior_floor);
  });
  if (!AllFinite(score.log_priors))
    Fail("--prior-scale={} makes the log-priors overflow", options.prior_scale);
  return score;
}

}  // namespace

ModelBundle ScoringOptions::Read(const std::string& model_or_directory) const {
  if (std::error_code not_a_path; log_likelihoods && class_frame_counts.empty() &&
                                  !std::filesystem::is_directory(model_or_directory, not_a_path))
    Fail("--log-likelihoods needs a run's directory, or --class-frame-counts");
  ModelBundle bundle = ModelBundle::Read(model_or_directory, {.feature_transform = feature_transform,
                                                              .class_counts = class_frame_counts,
                                                              .wants_run_counts = log_likelihoods});
  // The outputs of a model that was trained on transcripts are likelihoods as they are.
  if (log_likelihoods && bundle.counts_name.empty() && !bundle.units)
    Fail("log-likelihoods need priors, but there is no {}", FileIn(model_or_directory, kClassCounts));
  return bundle;
}

Scorer ScoringOptions::ScorerFor(ModelBundle bundle) const {
  bundle.CheckTransform();
  const std::size_t transform_layers = bundle.transform.layers.size();
  Model model = NonEmpty(Joined(std::move(bundle.transform), std::move(bundle.network)), bundle.network_name);
  const int input_dim = model.InputDim();
  ScoreOptions score = ScoreOptionsFor(model, bundle, *this);
  if (no_softmax && GivesPosteriors(model)) {
    model.layers.pop_back();
  } else if (no_softmax) {
    Warn("--no-softmax has nothing to remove: the last component is <{}>", model.layers.back().type->name);
  }
  const std::size_t layers = model.layers.size();
  return {std::move(model), input_dim, std::move(score), std::min(transform_layers, layers)};
}

}  // namespace senone
