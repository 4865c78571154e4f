// y(t) = f(Wx x(t) + Wr y(t - 1) + b), trained by truncated backpropagation through time.
// CuRecurrent is TNet's layer, with a sigmoid; RecurrentComponent is Kaldi's, with tanh.
#include "nnet/components/recurrent_layer.h"
#include "nnet/components/unroller.h"

namespace senone {
namespace {

template <class T>
class SimpleUnit {
 public:
  using Cell = SimpleCell<T>;

  static RecurrentLayout LayoutOf(const Layer& /*layer*/) { return {}; }

  SimpleUnit(const Blueprint<T>& plan, int /*direction*/, bool /*reversed*/, int /*num_cells*/)
      : activation_(TypeOf(plan.layer).unrolled_activation),
        diff_clip_(plan.layer.Setting("DiffClip")),
        unroller_(plan, activation_, diff_clip_) {}

  Cell MakeCell(const CellRows<T>& rows) const { return {rows, activation_, diff_clip_}; }

  // Its output is all the state that it has.
  void Resize(BatchShape /*shape*/) {}
  void Start(const Pass& /*pass*/, MatrixView<const float> /*given*/) {}
  void Finish(const Pass& /*pass*/) {}
  void Gradients(MatrixView<const T> /*d_gates*/, GradientSink<T>& /*sink*/) {}

  Unroller& Online() { return unroller_; }

 private:
  Activation activation_;
  float diff_clip_;
  Unroller unroller_;
};

template <class T>
using CuRecurrent = RecurrentLayer<T, SimpleUnit<T>>;

std::vector<TensorSpec> Tensors(const Layer& layer) {
  const Initializer initial = Uniform(0, 2 * layer.Setting("ParamScale"));
  return {{"w_x", layer.output_dim, layer.input_dim, initial},
          {"w_r", layer.output_dim, layer.output_dim, initial},
          {"bias", TensorSpec::kVector, layer.output_dim, initial}};
}

ComponentType TypeFor(std::string name, bool in_kaldi, Activation activation) {
  ComponentType type{{.name = std::move(name),
                      .in_kaldi = in_kaldi,
                      .settings = {{"GradClip", 0},
                                   {"DiffClip", 0},
                                   {"LearnRateCoef", 1},
                                   {"BiasLearnRateCoef", 1},
                                   {"ParamScale", 0.02F, SettingSpec::kPrototypeOnly}},
                      .tensors = Tensors},
                     FactoriesOf<CuRecurrent>()};
  type.timing = [](const Layer& /*layer*/) { return Timing{.recurrent = true}; };
  type.unrolled_activation = activation;
  return type;
}

}  // namespace

std::vector<ComponentType> CuRecurrentTypes() {
  return {TypeFor("CuRecurrent", false, Activation::kSigmoid),
          TypeFor("RecurrentComponent", true, Activation::kTanh)};
}

}  // namespace senone
