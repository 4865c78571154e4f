// libsndfile takes a file that was cut short for a shorter recording, and an Ogg file for its first stream.
#pragma once

#include <cstdint>
#include <vector>

#include "audio/files/audio_bytes.h"

namespace senone {

struct ByteRange {
  std::int64_t start, size;
};

// Starts random access, and checks the bytes against what their container states. Returns the parts to decode
// one after another: the whole, or each stream of a chained Ogg file.
std::vector<ByteRange> CheckedParts(AudioBytes& bytes);

}  // namespace senone
