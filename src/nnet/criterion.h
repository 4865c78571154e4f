#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cumatrix/utterance_ref.h"
#include "nnet/component.h"

namespace senone {

// What a pass has come to.
struct PassTotals : LossTotals {
  // For transcripts, in scoring: the edits from the likeliest phones to the transcripts', and how many those
  // have.
  double phone_errors = 0, phones = 0;

  void operator+=(const PassTotals& other) {
    LossTotals::operator+=(other);
    phone_errors += other.phone_errors;
    phones += other.phones;
  }
};

// Takes a network's outputs, and gives their loss and its derivative. Its totals stay on the device.
template <class T>
class Criterion {
 public:
  virtual ~Criterion() = default;

  // Comes before each batch, outside any recording. `shape` is that of the outputs. Returns a number below
  // 256 that changes whenever Evaluate would ask the device for other operations on a batch of the same
  // shape.
  virtual int Reserve(BatchShape shape, std::span<const UtteranceRef> utterances) = 0;

  // Returns the derivative with respect to x, in training.
  virtual MatrixView<const T> Evaluate(const Pass& pass, MatrixView<const T> x) = 0;

  // Follows a batch that was only scored, outside any recording.
  virtual void Review(BatchShape /*shape*/, std::span<const UtteranceRef> /*utterances*/) {}

  // The totals since the last call. It waits for the device.
  virtual PassTotals Take() = 0;

  // For a loss with several tasks: all that has been taken of each, unweighted.
  virtual std::vector<LossTotals> TakenByTask() const { return {}; }
};

}  // namespace senone
