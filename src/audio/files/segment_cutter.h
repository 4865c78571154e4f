// The samples of all utterances of one recording, from one pass over it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "audio/files/audio_list.h"
#include "audio/files/audio_reader.h"

namespace senone {

// Takes one utterance's samples as they are decoded. Finish is not called for one that has a fault.
class SampleSink {
 public:
  virtual ~SampleSink() = default;

  virtual void Push(std::span<const float> samples) = 0;
  virtual void Finish() = 0;
};

struct ChannelChoice {
  std::optional<int> channel = {};  // From 0. A segment's own overrides it.
  bool may_mix = true;              // Otherwise, several channels with none chosen are a fault.
};

// `utterances` are places in the list, whose recording `audio` reads. As the i-th of them starts, `open(i)`
// makes its sink. Returns each one's fault, or an empty text. A fault of the recording is an Error.
std::vector<std::string> CutSegments(AudioReader& audio, const AudioList& list,
                                     std::span<const int> utterances, ChannelChoice channels,
                                     const std::function<std::unique_ptr<SampleSink>(std::size_t)>& open);

}  // namespace senone
