#pragma once

#include <cstdint>
#include <span>

#include "nnet/component.h"

namespace senone {

enum class Objective : std::uint8_t { kXent, kMse };

bool EndsInSoftmax(std::span<const Layer> layers);

// The layers whose output the loss takes: cross-entropy does the final softmax itself, and needs one.
std::span<const Layer> LayersBelowLoss(std::span<const Layer> layers, Objective objective);

// Scores batches against their rows' targets. The totals stay on the device until they are asked for.
template <class T>
class Loss {
 public:
  Loss(Device& device, Objective objective) : device_(device), objective_(objective) {}

  // Must come before a batch of that many rows, outside any recording.
  void Reserve(int rows);

  // Returns the derivative with respect to x, in training.
  MatrixView<const T> Evaluate(const Pass& pass, MatrixView<const T> x);

  // On the device, for an operation that scores single frames itself.
  LossTotals* TotalsOfOneRow() {
    Reserve(1);
    return row_totals_.data();
  }

  // The totals since the last call.
  LossTotals Take();

 private:
  void Collect();

  Device& device_;
  Objective objective_;
  CuMatrix<T> dx_{device_};
  DeviceMemory memory_{device_};
  std::span<LossTotals> row_totals_;  // On the device.
  LossTotals collected_;
};

}  // namespace senone
