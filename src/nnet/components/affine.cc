// AffineTransform, y = W x + b, and LinearTransform, which has no b.
#include "nnet/components/affine.h"

#include <utility>

namespace senone {
namespace {

template <class T>
class Affine final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Affine(const Blueprint<T>& plan, std::function<void(const Parameter&)> constrain = {})
      : device_(plan.device),
        fusion_(plan.fusion),
        bias_(plan.layer.tensors.contains("bias")
                  ? &plan.Vector("bias", {plan.layer.Setting("BiasLearnRateCoef")})
                  : nullptr),
        weights_(plan.Weights("linearity", {.coefficient = plan.layer.Setting("LearnRateCoef"),
                                            .penalized = true,
                                            .max_norm = plan.layer.type->FindSetting("MaxNorm") != nullptr
                                                            ? plan.layer.Setting("MaxNorm")
                                                            : 0,
                                            .constrain = std::move(constrain),
                                            .sparse = plan.layer.tensors.contains("mask")})) {}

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
        pass_down(Store<T>{.out = dx, .addend = b.addend.values, .addend_scale = b.addend.scale});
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

TensorSpec Linearity(const Layer& layer, int outputs, int inputs) {
  return {"linearity", outputs, inputs, Normal(layer.Setting("ParamStddev"))};
}

SettingSpec Deviation() { return {"ParamStddev", 0.1F, SettingSpec::kPrototypeOnly}; }

}  // namespace

template <class T>
std::unique_ptr<Component<T>> MakeAffine(const Blueprint<T>& plan,
                                         std::function<void(const Parameter&)> constrain) {
  return std::make_unique<Affine<T>>(plan, std::move(constrain));
}

template std::unique_ptr<Component<float>> MakeAffine(const Blueprint<float>&,
                                                      std::function<void(const Parameter&)>);
template std::unique_ptr<Component<Bf16>> MakeAffine(const Blueprint<Bf16>&,
                                                     std::function<void(const Parameter&)>);

std::vector<SettingSpec> AffineSettings() {
  return {{"LearnRateCoef", 1},
          {"BiasLearnRateCoef", 1},
          {"MaxNorm", 0},
          Deviation(),
          {"BiasMean", -2, SettingSpec::kPrototypeOnly, -INFINITY},
          {"BiasRange", 2, SettingSpec::kPrototypeOnly}};
}

std::vector<TensorSpec> AffineTensors(const Layer& layer, int outputs, int inputs) {
  return {
      Linearity(layer, outputs, inputs),
      {"bias", TensorSpec::kVector, outputs, Uniform(layer.Setting("BiasMean"), layer.Setting("BiasRange"))}};
}

std::vector<ComponentType> AffineTypes() {
  const LayerType affine{
      .name = "AffineTransform", .settings = AffineSettings(), .tensors = [](const Layer& layer) {
        return AffineTensors(layer, layer.output_dim, layer.input_dim);
      }};
  const LayerType linear{.name = "LinearTransform",
                         .settings = {{"LearnRateCoef", 1}, Deviation()},
                         .tensors = [](const Layer& layer) {
                           return std::vector{Linearity(layer, layer.output_dim, layer.input_dim)};
                         }};
  const auto absorbing = [](const LayerType& type) {
    return ComponentType{type, FactoriesOf<Affine>(), {.activations = true, .addend_backward = true}};
  };
  return {absorbing(affine), absorbing(linear)};
}

}  // namespace senone
