#include "cli/scoring_options.h"

#include <filesystem>
#include <utility>

#include "base/log.h"
#include "cli/model_arguments.h"
#include "io/value_reader.h"
#include "nnet/objective.h"
#include "nnet/priors.h"
#include "train/run/run_directory.h"

namespace senone {
namespace {

bool GivesPosteriors(const Model& model) {
  return EndsInSoftmax(model.layers) || model.layers.back().Is("BlockSoftmax");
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

void ScoringOptions::Register(CommandLine& command_line) {
  command_line.Add("feature-transform", &feature_transform, "A model that is applied first");
  command_line.Add("no-softmax", &no_softmax, "Leave out a final Softmax or BlockSoftmax");
  command_line.Add("apply-log", &apply_log, "Give log(output + 1e-20)");
  command_line.Add("class-frame-counts", &class_frame_counts,
                   "A vector of class counts, whose log-priors are subtracted");
  command_line.Add("prior-scale", &prior_scale, "Multiplies the log-priors");
  command_line.Add("prior-floor", &prior_floor, "Classes with a smaller prior are ruled out", {0, 1});
  command_line.Add("log-likelihoods", &log_likelihoods,
                   "Give log-posteriors less log-priors, as a decoder wants them");
}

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
  Model model = ReadFeatureTransform(feature_transform, network, network_name);
  for (Layer& layer : network.layers) model.Append(std::move(layer));
  model = NonEmpty(std::move(model), network_name);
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
