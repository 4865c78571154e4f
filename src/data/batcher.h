// Cuts utterances into batches. Every frame goes into exactly one batch.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/random.h"
#include "data/corpus.h"

namespace senone {

enum class Batching : std::uint8_t {
  kFrames,      // Minibatches of single frames.
  kChunks,      // A few time steps of parallel streams, which carry their state from one batch to the next.
  kUtterances,  // Whole utterances side by side.
  kOnline,      // One frame after another, with state carried from each to the next.
  kTranscribed  // As kUtterances, for those with transcripts. The device works out their rows.
};

struct BatchOptions {
  Batching batching = Batching::kFrames;
  bool shuffle = true;  // Frames within the buffer, or batches of utterances within a pool.
  int minibatch_size = 256;
  int randomizer_size = 32768;  // Frames in the buffer, or in a pool of transcribed utterances.
  int num_streams = 4;
  int chunk_steps = 20;
  int max_batch_frames = 8000;  // For utterances, padding included. A longer utterance makes a batch alone.
  bool few_shapes = false;  // Pad utterances a little further, so that a device can replay its recordings.
  int stride = 1;           // The network's.
};

// A run of batches, handed to the device at once.
struct Plan {
  struct Batch {
    BatchShape shape;
    int num_frames;  // The rows that are not padding; of distorted utterances, the frames that they had.
    int last_step;   // The last time step, before the shape was rounded up.
  };

  std::vector<Batch> batches;
  std::vector<FrameRef> rows;                 // One batch after another.
  std::vector<UtteranceRef> utterances = {};  // Likewise, in place of the rows, for Batching::kTranscribed.
};

// Some of a plan's batches, with their rows.
struct PlanView {
  std::span<const Plan::Batch> batches;
  std::span<const FrameRef> rows;
  std::span<const UtteranceRef> utterances = {};

  // Removes up to `most` batches from the front, and returns them.
  PlanView TakeFront(std::size_t most);
  std::int64_t Frames() const;
};

class Batcher {
 public:
  // The frames of a plan stay on the device until the consumer has returned.
  using Consumer = std::function<void(const Plan&)>;

  static std::unique_ptr<Batcher> Create(const BatchOptions& options, Random random, Consumer consume);
  virtual ~Batcher() = default;

  virtual void Add(const Utterance& utterance) = 0;
  virtual void Finish() = 0;
};

}  // namespace senone
