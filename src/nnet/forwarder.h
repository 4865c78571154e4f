#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "cumatrix/device.h"
#include "model/model.h"

namespace senone {

struct SharedParameters;

struct ScoreOptions {
  bool apply_log = false;
  std::vector<float> log_priors;  // Subtracted last, if there are any.
  bool stay_on_device = false;    // Then a receiver gets device memory, and the host does not wait.
  bool check_finite = false;      // Whether the device looks for NaN and infinity; see FoundFinite.
};

// Runs whole utterances through layers, several at a time. Each gives what it would give alone.
class Forwarder {
 public:
  // Gets each utterance's outputs, in the order of Add. They have no gaps between rows, and last for the
  // call.
  using Receiver = std::function<void(MatrixView<const float> outputs)>;

  static std::unique_ptr<Forwarder> Create(Device& device, Precision precision, int input_dim,
                                           std::span<const Layer> layers, const ScoreOptions& options = {},
                                           SharedParameters* shared = nullptr);
  virtual ~Forwarder() = default;

  // Queues an utterance that is `input_dim` wide or empty, and may hand over some of those before it.
  virtual void Add(HostMatrix utterance, const Receiver& receive) = 0;
  virtual void Flush(const Receiver& receive) = 0;

  // For a receiver to ask: whether the device found all of this batch finite, so that the host need not look.
  virtual bool FoundFinite() const = 0;

  virtual Timing GetTiming() const = 0;  // Only its stride and `one_output` are of use.

  // Adds utterances that lie one after another, and flushes.
  void RunJoined(const HostMatrix& frames, std::span<const int> lengths, const Receiver& receive) {
    int first = 0;
    for (const int length : lengths) {
      Add(frames.Block(first, length, 0, frames.cols), receive);
      first += length;
    }
    Flush(receive);
  }
};

}  // namespace senone
