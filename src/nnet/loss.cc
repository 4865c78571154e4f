#include "nnet/loss.h"

#include <utility>

namespace senone {

void RowTotals::Reserve(int rows) {
  if (rows <= std::ssize(rows_)) return;
  Collect();
  rows_ = {memory_.Upload(std::vector<LossTotals>(rows)), static_cast<std::size_t>(rows)};
}

std::vector<LossTotals> RowTotals::Collect() {
  std::vector<LossTotals> rows(rows_.size());
  if (rows.empty()) return rows;
  memory_.GetDevice().Download(rows.data(), rows_.data(), rows_.size_bytes());
  for (const LossTotals& row : rows) collected_ += row;
  memory_.Upload(std::vector<LossTotals>(rows.size()));
  return rows;
}

LossTotals RowTotals::Take() {
  Collect();
  return std::exchange(collected_, {});
}

template <class T>
Loss<T>::Loss(Device& device, const LossPlan& plan) : device_(device), multitask_(plan.multitask) {
  for (const auto& [task, edges] : plan.parts) {
    parts_.push_back(
        {task, edges.front(), static_cast<int>(edges.size()) - 1, DeviceMemory(device), RowTotals(device)});
    parts_.back().edges = parts_.back().memory.Upload(edges);
  }
}

template <class T>
int Loss<T>::Reserve(BatchShape shape, std::span<const UtteranceRef> /*utterances*/) {
  for (Part& part : parts_) part.totals.Reserve(shape.Rows());
  return 0;
}

template <class T>
RowOp Loss<T>::OperationFor(const Part& part, const LossRow<T>& row) const {
  if (part.task.objective == Objective::kMse)
    return SquaredError<T>{row, part.first, part.task.dim, multitask_};
  if (parts_.size() == 1 && part.num_blocks == 1) return SoftmaxCrossEntropy<T>{row};
  return BlockCrossEntropy<T>{row, part.edges, part.num_blocks};
}

template <class T>
MatrixView<const T> Loss<T>::Evaluate(const Pass& pass, MatrixView<const T> x) {
  const MatrixView<T> dx = pass.training ? dx_.Resize(x.rows, x.cols) : MatrixView<T>{};
  for (const Part& part : parts_) {
    device_.ApplyToRows(x.rows, part.task.dim,
                        OperationFor(part, {pass.step, x, dx, part.totals.OnDevice(), part.task.weight}));
  }
  return dx;
}

template <class T>
PassTotals Loss<T>::Take() {
  LossTotals sum;
  for (Part& part : parts_) {
    LossTotals totals = part.totals.Take();
    part.taken += totals;
    totals.loss *= part.task.weight;
    totals.target_entropy *= part.task.weight;
    sum += totals;
  }
  return {sum};
}

template <class T>
std::vector<LossTotals> Loss<T>::TakenByTask() const {
  std::vector<LossTotals> taken;
  taken.reserve(parts_.size());
  for (const Part& part : parts_) taken.push_back(part.taken);
  return taken;
}

template class Loss<float>;
template class Loss<Bf16>;

}  // namespace senone
