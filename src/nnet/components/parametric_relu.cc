// ParametricRelu: y = alpha x if x >= 0, else beta x, with slopes that may be learned for each unit.
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class ParametricRelu final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit ParametricRelu(const Blueprint<T>& plan)
      : device_(plan.device),
        alpha_(plan.Vector("alpha", {plan.layer.Setting("AlphaLearnRateCoef")})),
        beta_(plan.Vector("beta", {plan.layer.Setting("BetaLearnRateCoef")})) {}

  View Propagate(const Pass& /*pass*/, View x) override { return Sloped(x, x, y_); }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& sink) override {
    const View dx = b.needs_dx ? Sloped(b.dy, b.x, dx_) : View{};
    if (alpha_.IsTrained() || beta_.IsTrained()) {
      // The slopes multiply max(x, 0) and min(x, 0) = x - max(x, 0).
      const MatrixView<T> positive = positive_.Resize(b.x.rows, b.x.cols),
                          negative = negative_.Resize(b.x.rows, b.x.cols);
      Activate<T>(device_, Activation::kRelu, b.x, positive);
      MapElements(device_, b.x, Store<T>{.out = negative, .addend = positive, .addend_scale = -1});
      sink.ColumnSums(alpha_, Terms<T>{b.dy, positive});
      sink.ColumnSums(beta_, Terms<T>{b.dy, negative});
    }
    return dx;
  }

 private:
  View Sloped(View in, View x, CuMatrix<T>& out) {
    device_.Apply(x.rows, x.cols,
                  ScaleBySign<T>{in, x, alpha_.Values(), beta_.Values(), out.Resize(x.rows, x.cols)});
    return out.View();
  }

  Device& device_;
  const Parameter &alpha_, &beta_;
  CuMatrix<T> y_{device_}, dx_{device_}, positive_{device_}, negative_{device_};
};

std::vector<TensorSpec> Slopes(const Layer& layer) {
  RequireEqualDims(layer);
  return {{"alpha", TensorSpec::kVector, layer.output_dim, Uniform(layer.Setting("Alpha"), 0)},
          {"beta", TensorSpec::kVector, layer.output_dim, Uniform(layer.Setting("Beta"), 0)}};
}

}  // namespace

std::vector<ComponentType> ParametricReluTypes() {
  return {{{.name = "ParametricRelu",
            .settings = {{"AlphaLearnRateCoef", 0},
                         {"BetaLearnRateCoef", 0},
                         {"Alpha", 1, SettingSpec::kPrototypeOnly, -INFINITY},
                         {"Beta", 0, SettingSpec::kPrototypeOnly, -INFINITY}},
            .tensors = Slopes},
           FactoriesOf<ParametricRelu>()}};
}

}  // namespace senone
