// Sigmoid, Tanh and Relu. Beside an affine layer they cost nothing: its products apply them.
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class ActivationComponent final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit ActivationComponent(const Blueprint<T>& plan)
      : device_(plan.device), function_(TypeOf(plan.layer).activation) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    Activate<T>(device_, function_, x, y_.Resize(x.rows, x.cols));
    return y_.View();
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    DiffActivation<T>(device_, function_, b.y, b.dy, dx_.Resize(b.x.rows, b.x.cols));
    return dx_.View();
  }

 private:
  Device& device_;
  Activation function_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

ComponentType TypeFor(Activation function, std::string name, std::vector<std::string> aliases = {}) {
  return {{.name = std::move(name), .aliases = std::move(aliases), .tensors = RequireEqualDims},
          FactoriesOf<ActivationComponent>(),
          {},
          function};
}

}  // namespace

std::vector<ComponentType> ActivationTypes() {
  return {TypeFor(Activation::kSigmoid, "Sigmoid"), TypeFor(Activation::kTanh, "Tanh"),
          TypeFor(Activation::kRelu, "Relu", {"RectifiedLinear"})};
}

}  // namespace senone
