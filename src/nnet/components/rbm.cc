// A restricted Boltzmann machine in a network: y = W x + the hidden bias, through a sigmoid if the hidden
// units are Bernoulli. Backpropagation leaves the visible bias alone; train/rbm trains all three.
// RbmSparse is TNet's variant, which also stores a cost for its own pretraining.
#include "nnet/components/rbm.h"

#include "nnet/components/affine.h"

namespace senone {
namespace {

template <class T>
class Rbm final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Rbm(const Blueprint<T>& plan)
      : device_(plan.device), function_(MeanOfUnits(plan.layer, "HiddenType")) {
    Blueprint<T> activated = plan;
    activated.fusion.after = function_;
    affine_ = MakeAffine(activated);
  }

  View Propagate(const Pass& pass, View x) override { return affine_->Propagate(pass, x); }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) override {
    DiffActivation<T>(device_, function_, b.y, b.dy, d_sums_.Resize(b.y.rows, b.y.cols));
    return affine_->Backpropagate(pass, {b.x, b.y, d_sums_.View(), b.needs_dx}, sink);
  }

 private:
  Device& device_;
  Activation function_;
  std::unique_ptr<Component<T>> affine_;
  CuMatrix<T> d_sums_{device_};
};

std::vector<TensorSpec> WeightsAndBothBiases(const Layer& layer) {
  const auto bias = [&](std::string name, int size, const std::string& side) -> TensorSpec {
    return {std::move(name), TensorSpec::kVector, size,
            Uniform(layer.Setting(side + "BiasMean"), layer.Setting(side + "BiasRange")), false};
  };
  return {{"linearity", layer.output_dim, layer.input_dim, Normal(layer.Setting("ParamStddev")), false},
          bias("visible_bias", layer.input_dim, "Visible"),
          bias("bias", layer.output_dim, "Hidden")};
}

}  // namespace

std::vector<ComponentType> RbmTypes() {
  const auto units = [](std::string name) -> SettingSpec {
    return {
        .name = std::move(name), .fallback = -1, .use = SettingSpec::kStoredWord, .words = {"bern", "gauss"}};
  };
  constexpr SettingSpec::Use kUnstored = SettingSpec::kPrototypeOnly;
  const ComponentType rbm{{.name = "Rbm",
                           .settings = {units("VisibleType"),
                                        units("HiddenType"),
                                        {"LearnRateCoef", 1, kUnstored},
                                        {"BiasLearnRateCoef", 1, kUnstored},
                                        {"ParamStddev", 0.1F, kUnstored},
                                        {"VisibleBiasMean", 0, kUnstored, -INFINITY},
                                        {"VisibleBiasRange", 0, kUnstored},
                                        {"HiddenBiasMean", 0, kUnstored, -INFINITY},
                                        {"HiddenBiasRange", 0, kUnstored}},
                           .tensors = WeightsAndBothBiases},
                          FactoriesOf<Rbm>()};
  ComponentType sparse = rbm;
  sparse.name = "RbmSparse";
  sparse.in_kaldi = false;
  sparse.settings.insert(sparse.settings.begin(), {"SparsityCost", 0});
  return {rbm, sparse};
}

}  // namespace senone
