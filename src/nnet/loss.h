#pragma once

#include <span>
#include <vector>

#include "nnet/criterion.h"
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

  // What each row has gained since the last call of either. Take will still count it.
  std::vector<LossTotals> Collect();

 private:
  DeviceMemory memory_;
  std::span<LossTotals> rows_;
  LossTotals collected_;
};

// Scores batches against their rows' targets: cross-entropy and squared error.
template <class T>
class Loss final : public Criterion<T> {
 public:
  Loss(Device& device, const LossPlan& plan);

  int Reserve(BatchShape shape, std::span<const UtteranceRef> utterances) override;
  MatrixView<const T> Evaluate(const Pass& pass, MatrixView<const T> x) override;

  // On the device, for an operation that scores single frames itself.
  LossTotals* TotalsOfOneRow() {
    Reserve({1, 1}, {});
    return parts_.front().totals.OnDevice();
  }

  // The sum over the tasks, with each one's loss times its weight.
  PassTotals Take() override;
  std::vector<LossTotals> TakenByTask() const override;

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
