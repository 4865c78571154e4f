// Runs an utterance through layers piece by piece, so that neither its frames nor its outputs need to be
// there all at once. How the frames are cut into pushes does not change the outputs, beyond rounding.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/margins.h"
#include "nnet/forwarder.h"

namespace senone {

// For layers that run backward in time. The utterance is cut every
// `chunk` frames, and each chunk goes through them with the `look_ahead` frames that follow it. The backward
// direction starts from zero after those; the forward one is carried from the chunk's own last frame.
struct LatencyControl {
  int chunk;
  int look_ahead;
};

struct PieceOptions {
  ScoreOptions score = {};                     // The outputs cannot stay on the device.
  Margins margins = {};                        // As CreateTrimmingForwarder takes them.
  std::optional<LatencyControl> latency = {};  // Without it, the outputs are those of the whole utterance.
};

// Names the first layer that cannot run in pieces, and says why.
std::optional<std::string> ObstacleToPieces(std::span<const Layer> layers,
                                            const std::optional<LatencyControl>& latency);

// All that one utterance carries from push to push. It is in host memory, so it may go on in any
// PieceForwarder that was built from the same layers and options.
struct PieceState {
  struct Queue {
    HostMatrix frames = {};
    int next = 0;                          // The first that is not scored yet. Those before it are context.
    std::vector<HostMatrix> carried = {};  // The recurrent state before that frame; empty for zeros.
  };

  std::vector<Queue> queues;
};

class PieceForwarder {
 public:
  using Receiver = Forwarder::Receiver;  // Gets the next rows, at least one.

  // Fails if there is an obstacle.
  PieceForwarder(Device& device, Precision precision, int input_dim, std::span<const Layer> layers,
                 const PieceOptions& options, SharedParameters& parameters);
  ~PieceForwarder();

  PieceState Start() const { return start_; }

  // Each hands over all the outputs that have become ready. After Finish, `state` is as Start gives it.
  void Push(PieceState& state, MatrixView<const float> frames, const Receiver& receive);
  void Finish(PieceState& state, const Receiver& receive);

  bool FoundFinite() const;  // As Forwarder has it.

  // A frame's output is ready, at the latest, when so many frames after it have been pushed.
  std::int64_t Delay() const;

  int OutputRows(int frames) const { return frames == 0 ? 0 : CeilDiv(frames - margins_.Total(), stride_); }
  bool IsTooLongForBatch(int frames) const { return frames - margins_.Total() > batch_frames_; }

 private:
  class Pipeline;

  Margins margins_;
  int stride_, batch_frames_;
  PieceState start_;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace senone
