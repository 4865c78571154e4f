#pragma once

#include <span>
#include <vector>

#include "nnet/objective.h"

namespace senone {

// Totals that stay on the device until they are asked for. Each row of a batch has its own.
class RowTotals {
 public:
  explicit RowTotals(Device& device) : memory_(device) {}

  // Must come before a batch of that many rows, outside any recording.
  void Reserve(int rows);

  LossTotals* OnDevice() const { return rows_.data(); }

  // The sum since the last call.
  LossTotals Take();

 private:
  void Collect();

  DeviceMemory memory_;
  std::span<LossTotals> rows_;
  LossTotals collected_;
};

// Scores batches against their rows' targets.
template <class T>
class Loss {
 public:
  Loss(Device& device, const LossPlan& plan);

  // Must come before a batch of that many rows, outside any recording.
  void Reserve(int rows);

  // Returns the derivative with respect to x, in training.
  MatrixView<const T> Evaluate(const Pass& pass, MatrixView<const T> x);

  // On the device, for an operation that scores single frames itself.
  LossTotals* TotalsOfOneRow() {
    Reserve(1);
    return parts_.front().totals.OnDevice();
  }

  // The totals since the last call: the sum over the tasks, with each one's loss times its weight.
  LossTotals Take();

  // For each task, unweighted, all that has been taken.
  std::vector<LossTotals> TakenByTask() const;

 private:
  struct Part {
    Task task;
    int first, num_blocks;
    DeviceMemory memory;
    RowTotals totals;
    const int* edges = nullptr;  // On the device.
    LossTotals taken = {};
  };

  RowOp OperationFor(const Part& part, const LossRow<T>& row) const;

  Device& device_;
  bool multitask_;
  std::vector<Part> parts_;
  CuMatrix<T> dx_{device_};
};

}  // namespace senone
