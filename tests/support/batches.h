// Batches made without a corpus.
#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"
#include "cumatrix/cu_matrix.h"
#include "cumatrix/utterance_ref.h"
#include "nnet/component.h"

namespace senone {

struct BatchRows {
  BatchShape shape;
  std::vector<FrameRef> rows;

  // One utterance in each stream, all as long as the batch.
  static BatchRows Full(BatchShape shape);

  // The first stream is full; the others hold utterances of random lengths, with padding between or after
  // them. If the shape continues, the even streams' first utterances began in an earlier batch. Each starts
  // at a multiple of the stride, and padding remains between them above it.
  static BatchRows Ragged(BatchShape shape, Random& random, int stride = 1);

  // The rows of a network's outputs.
  BatchRows Above(int stride) const;

  // The rows of each utterance.
  std::vector<std::vector<int>> Utterances() const;

  // All rows but padding.
  std::vector<int> Frames() const;
};

class BatchOnDevice {
 public:
  BatchOnDevice(Device& device, const BatchRows& batch, std::uint32_t random_key = 0, float update_number = 1,
                const std::vector<UtteranceRef>& utterances = {});

  Pass Training() const { return {shape_, step_, true}; }
  Pass Scoring() const { return {shape_, step_, false}; }

 private:
  DeviceMemory row_memory_, utterance_memory_, step_memory_;
  BatchShape shape_;
  const StepValues* step_;
};

}  // namespace senone
