// AffineTransform, y = W x + b, and LinearTransform, which has no b.
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class Affine final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Affine(const Blueprint<T>& plan)
      : device_(plan.device),
        fusion_(plan.fusion),
        bias_(plan.layer.Is("AffineTransform")
                  ? &plan.Vector("bias", {plan.layer.Setting("BiasLearnRateCoef")})
                  : nullptr),
        weights_(
            plan.Weights("linearity", {.coefficient = plan.layer.Setting("LearnRateCoef"),
                                       .penalized = true,
                                       .max_norm = bias_ != nullptr ? plan.layer.Setting("MaxNorm") : 0})) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    const View w = weights_.As<T>();
    Gemm(device_, AsIs(x), Transposed(w),
         Store<T>{.out = y_.Resize(x.rows, w.rows),
                  .bias = bias_ != nullptr ? bias_->Values() : nullptr,
                  .activation = fusion_.after});
    return y_.View();
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& sink) override {
    if (b.needs_dx) {
      const MatrixView<T> dx = dx_.Resize(b.x.rows, b.x.cols);
      const auto pass_down = [&](auto epilogue) {
        Gemm(device_, AsIs(b.dy), AsIs(weights_.As<T>()), epilogue);
      };
      if (fusion_.before == Activation::kIdentity) {
        pass_down(Store<T>{dx});
      } else {
        pass_down(StoreThroughSlope<T>{dx, b.x, fusion_.before});
      }
    }
    sink.Product(weights_, b.dy, b.x);
    if (bias_ != nullptr) sink.ColumnSums(*bias_, Terms<T>{b.dy});
    return dx_.View();
  }

 private:
  Device& device_;
  Fusion fusion_;
  const Parameter* bias_;
  const Parameter& weights_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

TensorSpec Linearity(const Layer& layer) {
  return {"linearity", layer.output_dim, layer.input_dim, Normal(layer.Setting("ParamStddev"))};
}

}  // namespace

std::vector<ComponentType> AffineTypes() {
  const SettingSpec deviation{"ParamStddev", 0.1F, SettingSpec::kPrototypeOnly};
  const LayerType affine{.name = "AffineTransform",
                         .settings = {{"LearnRateCoef", 1},
                                      {"BiasLearnRateCoef", 1},
                                      {"MaxNorm", 0},
                                      deviation,
                                      {"BiasMean", -2, SettingSpec::kPrototypeOnly, -INFINITY},
                                      {"BiasRange", 2, SettingSpec::kPrototypeOnly}},
                         .tensors = [](const Layer& layer) -> std::vector<TensorSpec> {
                           return {Linearity(layer),
                                   {"bias", TensorSpec::kVector, layer.output_dim,
                                    Uniform(layer.Setting("BiasMean"), layer.Setting("BiasRange"))}};
                         }};
  const LayerType linear{.name = "LinearTransform",
                         .settings = {{"LearnRateCoef", 1}, deviation},
                         .tensors = [](const Layer& layer) { return std::vector{Linearity(layer)}; }};
  const auto absorbing = [](const LayerType& type) {
    return ComponentType{type, FactoriesOf<Affine>(), Context::kFrame, Activation::kIdentity, true};
  };
  return {absorbing(affine), absorbing(linear)};
}

}  // namespace senone
