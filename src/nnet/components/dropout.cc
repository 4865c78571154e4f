// Dropout: in training, y = x * mask / (1 - rate); otherwise y = x.
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class Dropout final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Dropout(const Blueprint<T>& plan)
      : device_(plan.device), rule_(DropoutRule::Of(plan.layer, plan.index)) {}

  View Propagate(const Pass& pass, View x) override { return Masked(pass, x, y_); }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    return Masked(pass, b.dy, dx_);
  }

 private:
  View Masked(const Pass& pass, View in, CuMatrix<T>& out) {
    const DropMask mask = rule_.MaskFor(pass);
    if (mask.step == nullptr) return in;
    device_.Apply(in.rows, in.cols, Drop<T>{in, out.Resize(in.rows, in.cols), mask});
    return out.View();
  }

  Device& device_;
  DropoutRule rule_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

}  // namespace

std::vector<ComponentType> DropoutTypes() {
  return {{{.name = "Dropout",
            .settings = {{.name = "DropoutRate", .fallback = 0.5F, .highest = 0.999F}},
            .tensors = RequireEqualDims},
           FactoriesOf<Dropout>()}};
}

}  // namespace senone
