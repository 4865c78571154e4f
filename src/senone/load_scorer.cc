#include "senone/load_scorer.h"

#include <filesystem>
#include <utility>

#include "base/log.h"
#include "io/input.h"

namespace senone {
namespace {

void RequireStreamable(const Model& model, const std::string& name, const StreamingOptions& options) {
  if (const auto obstacle = ObstacleToPieces(model.layers, LatencyOf(options)))
    Fail("{} cannot be streamed: {}", name, *obstacle);
}

}  // namespace

std::string AsFile(const std::string& path) {
  if (std::error_code not_a_path; path.empty() || std::filesystem::is_directory(path, not_a_path))
    return path;
  return Input::NameOfFile(std::filesystem::absolute(path));
}

Scorer LoadScorer(const std::string& path, const StreamingOptions& options) {
  constexpr int kMostFrames = 1 << 24;
  RequireWithin("chunk_frames", options.chunk_frames, 1, kMostFrames);
  RequireWithin("look_ahead_frames", options.look_ahead_frames, 0, kMostFrames);
  RequireWithin("max_threads", options.max_threads, 0, kMostCallerThreads);
  RequireWithin("prior_scale", options.prior_scale, 0.0F, 1e6F);
  if (path.empty()) Fail("the model's path is empty");

  const bool likelihoods = options.scores == StreamingOptions::Scores::kLogLikelihoods;
  if (std::error_code not_a_path;
      likelihoods && options.class_frame_counts.empty() && !std::filesystem::is_directory(path, not_a_path))
    Fail("kLogLikelihoods needs class_frame_counts, as {} is no directory of nnet-train's", path);
  const ScoringOptions scoring{.feature_transform = AsFile(options.feature_transform),
                               .apply_log = options.scores != StreamingOptions::Scores::kPosteriors,
                               .log_likelihoods = likelihoods,
                               .class_frame_counts = likelihoods ? AsFile(options.class_frame_counts) : "",
                               .prior_scale = options.prior_scale};
  ModelBundle bundle = scoring.Read(AsFile(path));
  RequireStreamable(bundle.network, bundle.network_name, options);
  RequireStreamable(bundle.transform, bundle.transform_name, options);
  return scoring.ScorerFor(std::move(bundle));
}

}  // namespace senone
