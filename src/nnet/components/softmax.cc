// Softmax, with its true Jacobian. One that feeds cross-entropy is never built: the loss does its work.
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class SoftmaxComponent final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit SoftmaxComponent(const Blueprint<T>& plan) : device_(plan.device) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    Softmax<T>(device_, x, y_.Resize(x.rows, x.cols));
    return y_.View();
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    device_.ApplyToRows(b.y.rows, b.y.cols, DiffSoftmaxRow<T>{b.y, b.dy, dx_.Resize(b.y.rows, b.y.cols)});
    return dx_.View();
  }

 private:
  Device& device_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

}  // namespace

std::vector<ComponentType> SoftmaxTypes() {
  // Kaldi needs the second name for a softmax with a true Jacobian.
  return {{{.name = "Softmax", .tensors = RequireEqualDims}, FactoriesOf<SoftmaxComponent>()},
          {{.name = "HiddenSoftmax", .tensors = RequireEqualDims}, FactoriesOf<SoftmaxComponent>()}};
}

}  // namespace senone
