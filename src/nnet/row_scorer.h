// One forward pass, from frames on a device to scores on the host: what whole utterances and pieces share.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "nnet/component.h"
#include "nnet/forwarder.h"

namespace senone {

// The scores of one pass, on their way to a receiver.
class ScoreBuffer {
 public:
  ScoreBuffer(Device& device, const ScoreOptions& options)
      : device_(device), stay_on_device_(options.stay_on_device), check_finite_(options.check_finite) {}

  MatrixView<float> Room(int rows, int cols);  // On the device, with no gaps between rows.
  void Send();                                 // After the room has been filled. The host does not wait.

  // The scores, valid until the next Room. Empty if none were sent since the last call.
  MatrixView<const float> Await();
  bool FoundFinite() const { return found_finite_; }  // Of those that were awaited last.

 private:
  // With `check_finite`, a row of column sums follows the scores. A sum is finite only if its terms are.
  std::size_t Floats() const {
    return std::size_t{1} * (scores_.rows + (check_finite_ ? 1 : 0)) * scores_.cols;
  }

  Device& device_;
  bool stay_on_device_, check_finite_, found_finite_ = false;
  DeviceMemory memory_{device_};
  std::unique_ptr<Transfer> transfer_ = device_.NewTransfer();
  MatrixView<float> scores_;
};

struct RowsToScore {
  BatchShape shape;
  std::vector<FrameRef> frames;  // One for each row of the shape.
  std::vector<int> wanted;       // The rows of the outputs that are sent, in that order. At least one.
  int look_ahead = 0;            // As in Pass.
};

// An input stage, a network and the scoring.
class RowScorer {
 public:
  // With `rows_are_strided`, the caller leaves out the frames that a stride in the input stage passes over.
  static std::unique_ptr<RowScorer> Create(Device& device, Precision precision, int input_dim,
                                           std::span<const Layer> layers, const ScoreOptions& options,
                                           SharedParameters* shared, bool rows_are_strided = false);
  virtual ~RowScorer() = default;

  virtual void Score(const RowsToScore& rows, ScoreBuffer& scores) = 0;
  virtual const NamedState& Carried() const = 0;
};

// How many of the first layers a RowScorer applies as it gathers. Only a Splice among these reaches frames
// that are not rows of the pass.
std::size_t CountForInputStage(std::span<const Layer> layers, bool rows_are_strided);

// How many frames to score at once. Products reach their full rate with some hundreds of rows; `recurrent`
// asks for more, to give a recurrence many utterances. The layers' outputs are kept to 128 MB on a CPU and
// 512 MB on a GPU.
int FramesInBatch(const Device& device, int input_dim, std::span<const Layer> layers, bool recurrent);

}  // namespace senone
