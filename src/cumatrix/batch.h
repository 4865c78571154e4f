// How a batch is described in device memory. Everything that changes from one update to the next is here,
// and not in a kernel's arguments, so that one recorded graph serves every update of a shape.
#pragma once

#include <cstdint>

#include "cumatrix/scalar.h"

namespace senone {

// One output that a frame should give, and how much of it.
struct Target {
  int id;
  float mass;
};

// Where a row's frame lies in its utterance.
struct Position {
  int before = -1;  // Frames of the utterance before this one; -1 in a row of padding.
  int after = -1;

  NNET_INLINE bool IsFrame() const { return before >= 0; }
};

// One row of a batch: a frame of the corpus on the device. The default is a row of padding.
struct FrameRef {
  const float* features = nullptr;  // Its neighbours in time are its neighbours in memory.
  const Target* targets = nullptr;  // Sorted by id, no id twice.
  Position position;
  int num_targets = 0;
  float weight = 0;
};

struct UtteranceRef;

struct StepValues {
  static constexpr float kOwnRate = -1;

  const FrameRef* rows = nullptr;
  float learn_rate = 0;
  int num_frames = 0;  // The rows that are not padding.
  int last_step = 0;   // The last time step, before the shape was rounded up.
  std::uint32_t random_key = 0;
  float dropout_rate = kOwnRate;             // Or one for every Dropout, from a schedule.
  float update_number = 1;                   // Since training began, from 1.
  float update_in_block = 1;                 // The same, but under BMUF since the block began.
  const UtteranceRef* utterances = nullptr;  // One for each stream, if the targets are transcripts.
};

// Row t * streams + s holds time step t of stream s. A stream may hold several utterances, with at least one
// row of padding between them. Shuffled frames are one step of many streams.
struct BatchShape {
  int steps = 0;
  int streams = 0;
  bool continues = false;  // Whether a stream may go on where the previous batch left it.

  NNET_INLINE int Rows() const { return steps * streams; }
  NNET_INLINE BatchShape Strided(int stride) const { return {CeilDiv(steps, stride), streams, continues}; }
  bool operator==(const BatchShape&) const = default;
};

}  // namespace senone
