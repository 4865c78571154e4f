#pragma once

#include <string>

#include "nnet/piece_forwarder.h"
#include "score/scorer.h"
#include "senone/streaming.h"

namespace senone {

inline LatencyControl LatencyOf(const StreamingOptions& options) {
  return {options.chunk_frames, options.look_ahead_frames};
}

// Checks the options, and reads a model with its transform and priors. Fails unless it can be streamed.
Scorer LoadScorer(const std::string& path, const StreamingOptions& options);

}  // namespace senone
