#pragma once

#include "cli/command_line.h"
#include "score/scorer.h"

namespace senone {

inline void RegisterScoring(CommandLine& command_line, ScoringOptions& options) {
  command_line.Add("feature-transform", &options.feature_transform, "A model that is applied first");
  command_line.Add("no-softmax", &options.no_softmax, "Leave out a final Softmax or BlockSoftmax");
  command_line.Add("apply-log", &options.apply_log, "Give log(output + 1e-20)");
  command_line.Add("class-frame-counts", &options.class_frame_counts,
                   "A vector of class counts, whose log-priors are subtracted");
  command_line.Add("prior-scale", &options.prior_scale, "Multiplies the log-priors");
  command_line.Add("prior-floor", &options.prior_floor, "Classes with a smaller prior are ruled out", {0, 1});
  command_line.Add("log-likelihoods", &options.log_likelihoods,
                   "Give log-posteriors less log-priors, as a decoder wants them");
}

}  // namespace senone
