#include "nnet/loss.h"

#include <utility>
#include <vector>

#include "base/log.h"

namespace senone {

bool EndsInSoftmax(std::span<const Layer> layers) {
  return !layers.empty() && (layers.back().Is("Softmax") || layers.back().Is("HiddenSoftmax"));
}

std::span<const Layer> LayersBelowLoss(std::span<const Layer> layers, Objective objective) {
  if (objective == Objective::kMse) return layers;
  if (!EndsInSoftmax(layers))
    Fail(
        "cross-entropy needs a model that ends in <Softmax>; for other outputs use --objective-function=mse");
  return layers.first(layers.size() - 1);
}

template <class T>
void Loss<T>::Reserve(int rows) {
  if (rows <= std::ssize(row_totals_)) return;
  Collect();
  row_totals_ = {memory_.Upload(std::vector<LossTotals>(rows)), static_cast<std::size_t>(rows)};
}

template <class T>
MatrixView<const T> Loss<T>::Evaluate(const Pass& pass, MatrixView<const T> x) {
  const LossRow<T> row{pass.step, x, pass.training ? dx_.Resize(x.rows, x.cols) : MatrixView<T>{},
                       row_totals_.data()};
  device_.ApplyToRows(
      x.rows, x.cols,
      objective_ == Objective::kXent ? RowOp(SoftmaxCrossEntropy<T>{row}) : SquaredError<T>{row});
  return row.dx;
}

template <class T>
void Loss<T>::Collect() {
  if (row_totals_.empty()) return;
  std::vector<LossTotals> rows(row_totals_.size());
  device_.Download(rows.data(), row_totals_.data(), row_totals_.size_bytes());
  for (LossTotals& row : rows) collected_ += std::exchange(row, {});
  memory_.Upload(rows);
}

template <class T>
LossTotals Loss<T>::Take() {
  Collect();
  return std::exchange(collected_, {});
}

template class Loss<float>;
template class Loss<Bf16>;

}  // namespace senone
