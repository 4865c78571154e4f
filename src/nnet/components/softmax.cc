// Softmax, and BlockSoftmax, which has one for each run of columns. Their Jacobians are the true ones. One
// that feeds cross-entropy is never built: the loss does its work.
#include <algorithm>
#include <numeric>

#include "base/log.h"
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class SoftmaxComponent final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit SoftmaxComponent(const Blueprint<T>& plan)
      : device_(plan.device),
        sizes_(plan.layer.indices.empty() ? std::vector{plan.layer.output_dim} : plan.layer.indices) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    const MatrixView<T> y = y_.Resize(x.rows, x.cols);
    ForEachBlock([&](int first, int n) { Softmax<T>(device_, x.Cols(first, n), y.Cols(first, n)); });
    return y;
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    const MatrixView<T> dx = dx_.Resize(b.y.rows, b.y.cols);
    ForEachBlock([&](int first, int n) {
      device_.ApplyToRows(dx.rows, n,
                          DiffSoftmaxRow<T>{b.y.Cols(first, n), b.dy.Cols(first, n), dx.Cols(first, n)});
    });
    return dx;
  }

 private:
  template <class Body>
  void ForEachBlock(Body body) const {
    int first = 0;
    for (const int size : sizes_) {
      body(first, size);
      first += size;
    }
  }

  Device& device_;
  std::vector<int> sizes_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

std::vector<TensorSpec> CheckBlockSizes(const Layer& layer) {
  const std::vector<int>& sizes = layer.indices;
  if (std::ranges::any_of(sizes, [](int size) { return size < 1; })) Fail("a block has no columns");
  if (const auto total = std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
      total != layer.output_dim)
    Fail("its blocks have {} columns in all, but it has {} outputs", total, layer.output_dim);
  return RequireEqualDims(layer);
}

}  // namespace

std::vector<ComponentType> SoftmaxTypes() {
  // Kaldi needs the second name for a softmax with a true Jacobian.
  return {{{.name = "Softmax", .tensors = RequireEqualDims}, FactoriesOf<SoftmaxComponent>()},
          {{.name = "HiddenSoftmax", .tensors = RequireEqualDims}, FactoriesOf<SoftmaxComponent>()},
          {{.name = "BlockSoftmax", .has_indices = true, .tensors = CheckBlockSizes},
           FactoriesOf<SoftmaxComponent>()}};
}

}  // namespace senone
