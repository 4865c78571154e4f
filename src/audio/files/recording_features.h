// The features of all utterances of one recording, from one pass over it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "audio/files/audio_list.h"
#include "audio/filterbank.h"
#include "base/host_matrix.h"

namespace senone {

struct AudioOptions {
  std::optional<int> channel = {};  // From 0. A segment's own overrides it.
  bool may_mix_channels = true;     // Otherwise, several channels with none chosen are a fault.
  bool allow_downsample = true, allow_upsample = true;
};

struct UtteranceFeatures {
  HostMatrix features;
  std::string fault = {};  // Why there are none.
  int recorded_rate = 0;
};

// `utterances` are places in the list, and share a recording. `filterbank` was made for `sample_rate`. Only
// its features are held, never the whole of the audio. What is wrong with the input comes back as faults.
std::vector<UtteranceFeatures> RecordingFeatures(const AudioList& list, std::span<const int> utterances,
                                                 const Filterbank& filterbank, int sample_rate,
                                                 const AudioOptions& options);

}  // namespace senone
