// Copy: the columns with the given numbers, which count from 1.
#include "base/log.h"
#include "nnet/component.h"
#include "nnet/components/column_gather.h"

namespace senone {
namespace {

std::vector<int> CountedFromZero(std::vector<int> columns) {
  for (int& column : columns) --column;
  return columns;
}

template <class T>
class CopyComponent final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit CopyComponent(const Blueprint<T>& plan)
      : columns_(plan.device, plan.layer.input_dim, CountedFromZero(plan.layer.indices), 1) {}

  View Propagate(const Pass& /*pass*/, View x) override { return columns_.Gather(x); }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    return columns_.PassDown(b.dy);
  }

 private:
  ColumnGather<T> columns_;
};

std::vector<TensorSpec> CheckColumns(const Layer& layer) {
  if (std::ssize(layer.indices) != layer.output_dim)
    Fail("{} columns do not make {} outputs", layer.indices.size(), layer.output_dim);
  for (const int column : layer.indices) {
    if (column < 1 || column > layer.input_dim)
      Fail("there is no column {}: they count from 1 to {}", column, layer.input_dim);
  }
  return {};
}

}  // namespace

std::vector<ComponentType> CopyTypes() {
  return {{{.name = "Copy", .aliases = {"Transmit"}, .has_indices = true, .tensors = CheckColumns},
           FactoriesOf<CopyComponent>()}};
}

}  // namespace senone
