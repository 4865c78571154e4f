#pragma once

#include <algorithm>
#include <cstdint>

#include "data/batcher.h"

namespace senone {

// A rank's frames in one block of BMUF, for a training set of that many frames and utterances in all.
//
// Block momentum takes about as many blocks as there are ranks to gather speed, so an epoch should have many
// times that. Beyond some length, a block saves no more time, and its ranks only drift further apart. Above
// all it must outlast the memory of SGD's own momentum, or the two would swing each other up.
inline int DefaultBlockFrames(const BatchOptions& batching, float momentum, std::int64_t frames,
                              std::int64_t utterances, int ranks) {
  constexpr double kBlocksForEachRank = 16, kMostBatches = 128, kMemories = 2.5, kMostFrames = 1 << 30;
  double batch = batching.minibatch_size;  // Online too, where a batch says nothing.
  if (batching.batching == Batching::kChunks) batch = 1.0 * batching.num_streams * batching.chunk_steps;
  if (batching.batching == Batching::kUtterances || batching.batching == Batching::kTranscribed) {
    const double length = static_cast<double>(frames) / static_cast<double>(utterances);
    batch = std::max(std::min<double>(batching.num_streams * length, batching.max_batch_frames), length);
  }
  const double wanted = static_cast<double>(frames) / ranks / (kBlocksForEachRank * std::max(ranks - 1, 1));
  return static_cast<int>(
      Clamp(std::min(wanted, kMostBatches * batch), kMemories / (1.0 - momentum) * batch, kMostFrames));
}

}  // namespace senone
