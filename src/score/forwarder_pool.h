#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "nnet/component.h"
#include "nnet/piece_forwarder.h"
#include "score/scorer.h"

namespace senone {

// Scores pieces of any number of utterances on the CPU, each call on its caller's thread. A call borrows one
// of `size` forwarders, and waits if all are in use. They read the same weights, and each gets memory for
// activations only when it is first used.
class ForwarderPool {
 public:
  // With a size of 0, there is one for each core that may be used.
  ForwarderPool(const Scorer& scorer, Precision precision, LatencyControl latency, int size);

  int InputDim() const { return input_dim_; }
  int OutputDim() const { return output_dim_; }
  const PieceForwarder& Any() const { return forwarders_.front(); }

  // As PieceForwarder's, but they return the scores. Those that are not finite are an Error.
  HostMatrix Push(PieceState& state, MatrixView<const float> frames);
  HostMatrix Finish(PieceState& state);

 private:
  HostMatrix Collect(const std::function<void(PieceForwarder&, const PieceForwarder::Receiver&)>& work);
  PieceForwarder* Take();
  void GiveBack(PieceForwarder* forwarder);

  int input_dim_, output_dim_;
  std::vector<std::unique_ptr<Device>> devices_;
  SharedParameters parameters_;
  std::deque<PieceForwarder> forwarders_;
  std::mutex mutex_;
  std::condition_variable given_back_;
  std::vector<PieceForwarder*> idle_;
};

}  // namespace senone
