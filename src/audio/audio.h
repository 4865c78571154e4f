// The audio of a Kaldi data directory.
#pragma once

#include <functional>
#include <span>
#include <string>

namespace senone {

struct AudioOptions {
  int sample_rate = 16000;  // Any other is an error.
  int channel = -1;         // From 0; with -1, more than one channel is an error.
  std::string segments;     // Lines of `utterance recording start end [channel]`; none if empty.
};

// Samples are on the 16-bit scale, whatever their encoding.
using AudioVisitor = std::function<void(const std::string& utterance, std::span<const float> samples)>;

// Visits each segment or, without any, each recording of a wav.scp, in the order of their file.
void ForEachUtterance(const std::string& wav_scp, const AudioOptions& options, const AudioVisitor& visit);

}  // namespace senone
