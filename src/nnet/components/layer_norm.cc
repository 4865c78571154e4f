// LayerNorm: each frame is brought to mean 0 and variance 1, then y = gain * that + bias.
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class LayerNorm final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit LayerNorm(const Blueprint<T>& plan)
      : device_(plan.device),
        gain_(plan.Vector("gain", {plan.layer.Setting("LearnRateCoef")})),
        bias_(plan.Vector("bias", {plan.layer.Setting("LearnRateCoef")})) {}

  View Propagate(const Pass& /*pass*/, View x) override {
    device_.ApplyToRows(x.rows, x.cols,
                        LayerNormRow<T>{x, gain_.Values(), bias_.Values(), y_.Resize(x.rows, x.cols)});
    return y_.View();
  }

  View Backpropagate(const Pass& /*pass*/, const Backward<T>& b, GradientSink<T>& sink) override {
    const int rows = b.x.rows, cols = b.x.cols;
    device_.ApplyToRows(rows, cols,
                        DiffLayerNormRow<T>{b.x, b.dy, gain_.Values(), standardized_.Resize(rows, cols),
                                            dx_.Resize(rows, cols)});
    sink.ColumnSums(gain_, Terms<T>{b.dy, standardized_.View()});
    sink.ColumnSums(bias_, Terms<T>{b.dy});
    return dx_.View();
  }

 private:
  Device& device_;
  const Parameter &gain_, &bias_;
  CuMatrix<T> y_{device_}, dx_{device_}, standardized_{device_};
};

std::vector<TensorSpec> GainAndBias(const Layer& layer) {
  RequireEqualDims(layer);
  return {{"gain", TensorSpec::kVector, layer.output_dim, Uniform(1, 0)},
          {"bias", TensorSpec::kVector, layer.output_dim, Uniform(0, 0)}};
}

}  // namespace

std::vector<ComponentType> LayerNormTypes() {
  return {
      {{.name = "LayerNorm", .in_kaldi = false, .settings = {{"LearnRateCoef", 1}}, .tensors = GainAndBias},
       FactoriesOf<LayerNorm>()}};
}

}  // namespace senone
