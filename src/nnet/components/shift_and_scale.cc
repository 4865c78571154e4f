// AddShift, y = x + v, and Rescale, y = x * v.
#include "nnet/component.h"

namespace senone {
namespace {

UpdateRule RuleOf(const Layer& layer) {
  return {.coefficient = layer.Setting("LearnRateCoef"), .penalized = true};
}

template <class T>
class AddShift final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit AddShift(const Blueprint<T>& plan)
      : device_(plan.device), shift_(plan.Vector("shift", RuleOf(plan.layer))) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    MapElements(device_, x, Store<T>{.out = y_.Resize(x.rows, x.cols), .bias = shift_.Values()});
    return y_.View();
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& sink) override {
    sink.ColumnSums(shift_, Terms<T>{b.dy});
    return b.dy;
  }

 private:
  Device& device_;
  const Parameter& shift_;
  CuMatrix<T> y_{device_};
};

template <class T>
class Rescale final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Rescale(const Blueprint<T>& plan)
      : device_(plan.device), scale_(plan.Vector("scale", RuleOf(plan.layer))) {}

  View Propagate(const Pass& /*pass*/, View x) override { return Scaled(x, y_); }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& sink) override {
    const View dx = b.needs_dx ? Scaled(b.dy, dx_) : View{};
    sink.ColumnSums(scale_, Terms<T>{b.dy, b.x});
    return dx;
  }

 private:
  View Scaled(View in, CuMatrix<T>& out) {
    device_.Apply(in.rows, in.cols,
                  ScaleBySign<T>{in, in, scale_.Values(), scale_.Values(), out.Resize(in.rows, in.cols)});
    return out.View();
  }

  Device& device_;
  const Parameter& scale_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

LayerType WithOneVector(std::string name, const std::string& vector_name) {
  return {
      .name = std::move(name),
      .settings = {{"LearnRateCoef", 1}, {"InitParam", 0, SettingSpec::kPrototypeOnly, -INFINITY}},
      .tensors = [=](const Layer& layer) -> std::vector<TensorSpec> {
        RequireEqualDims(layer);
        return {{vector_name, TensorSpec::kVector, layer.output_dim, Uniform(layer.Setting("InitParam"), 0)}};
      }};
}

}  // namespace

std::vector<ComponentType> ShiftAndScaleTypes() {
  return {{WithOneVector("AddShift", "shift"), FactoriesOf<AddShift>()},
          {WithOneVector("Rescale", "scale"), FactoriesOf<Rescale>()}};
}

}  // namespace senone
