// From the public options to the inner ones.
#pragma once

#include <string>

#include "base/log.h"
#include "nnet/piece_forwarder.h"
#include "score/scorer.h"
#include "senone/streaming.h"

namespace senone {

constexpr int kMostCallerThreads = 1024;

template <class Number>
void RequireWithin(const char* option, Number value, Number lowest, Number highest) {
  if (const bool is_within = value >= lowest && value <= highest; !is_within)
    Fail("{} is {}, but must be from {} to {}", option, value, lowest, highest);
}

// A library's caller names files, so a name is never taken for a command or for standard input.
std::string AsFile(const std::string& path);

inline Precision PrecisionOf(StreamingOptions::Precision precision) {
  if (precision == StreamingOptions::Precision::kInt8) return Precision::kInt8;
  return precision == StreamingOptions::Precision::kBf16 ? Precision::kBf16 : Precision::kFp32;
}

inline LatencyControl LatencyOf(const StreamingOptions& options) {
  return {options.chunk_frames, options.look_ahead_frames};
}

// Checks the options, and reads a model with its transform and priors. Fails unless it can be streamed.
Scorer LoadScorer(const std::string& path, const StreamingOptions& options);

}  // namespace senone
