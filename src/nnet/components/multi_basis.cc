// MultiBasisComponent: y = sum over k of selector(x's last columns)[k] * basis_k(x's first columns).
// The first nested network is the selector, and the others are the bases.
#include <deque>
#include <span>

#include "base/log.h"
#include "nnet/chain.h"
#include "nnet/components/frame_sums.h"

namespace senone {
namespace {

template <class T>
class MultiBasis final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit MultiBasis(const Blueprint<T>& plan)
      : device_(plan.device),
        selector_(plan, plan.layer.nested[0]),
        selector_coefficient_(plan.layer.Setting("SelectorLearnRateCoef")),
        basis_inputs_(plan.layer.nested[1].InputDim()) {
    for (const Model& network : std::span(plan.layer.nested).subspan(1))
      bases_.push_back({{plan, network}, CuMatrix<T>(device_)});
  }

  void Anticipate(const Pass& pass) override {
    selector_.Anticipate(pass);
    for (Basis& basis : bases_) basis.chain.Anticipate(pass);
  }

  View Propagate(const Pass& pass, View x) override {
    const View weights = selector_.Propagate(pass, SelectorColumns(x));
    sums_.Spread({pass.step, pass.shape, /*whole_batch=*/pass.shape.steps == 1}, weights, {},
                 usage_.Resize(weights.rows, weights.cols));
    KeepUsed(weights, weights_.Resize(weights.rows, weights.cols));
    for (int k = 0; k < weights.cols; ++k) {
      const View of_basis = bases_[k].y = bases_[k].chain.Propagate(pass, x.Cols(0, basis_inputs_));
      const MatrixView<T> y = y_.Resize(x.rows, of_basis.cols);
      device_.Apply(y.rows, y.cols, ScaleRows<T>{of_basis, weights_.View().Col(k), k == 0 ? View{} : y, y});
    }
    return y_.View();
  }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) override {
    const int rows = b.dy.rows, cols = b.dy.cols;
    const MatrixView<T> dx = dx_.Resize(rows, b.x.cols), d_input = dx.Cols(0, basis_inputs_),
                        d_weights = d_weights_.Resize(rows, static_cast<int>(bases_.size()));
    for (int k = 0; k < d_weights.cols; ++k) {
      Basis& basis = bases_[k];
      device_.ApplyToRows(rows, cols, RowDot<T>{b.dy, basis.y, selector_coefficient_, d_weights.Col(k)});
      device_.Apply(rows, cols, ScaleRows<T>{b.dy, weights_.View().Col(k), {}, basis.dy.Resize(rows, cols)});
      const View of_basis = basis.chain.Backpropagate(pass, basis.dy.View(), b.needs_dx, sink);
      if (b.needs_dx)
        MapElements(device_, of_basis, Store<T>{.out = d_input, .addend = k == 0 ? View{} : d_input});
    }
    KeepUsed(d_weights, d_weights);
    const View of_selector = selector_.Backpropagate(pass, d_weights, b.needs_dx, sink);
    if (b.needs_dx) Copy(device_, of_selector, SelectorColumns(dx));
    return dx;
  }

 private:
  struct Basis {
    Chain<T> chain;
    CuMatrix<T> dy;
    View y = {};
  };

  auto SelectorColumns(auto whole) const { return whole.Cols(basis_inputs_, whole.cols - basis_inputs_); }

  // As in Kaldi, a basis is left out if its weights sum to little over the utterance, or over a minibatch of
  // shuffled frames.
  void KeepUsed(View in, MatrixView<T> out) {
    constexpr float kLeastUsage = 0.1F;
    device_.Apply(in.rows, in.cols, KeepWhereAbove<T>{in, usage_.View(), kLeastUsage, out});
  }

  Device& device_;
  Chain<T> selector_;
  std::deque<Basis> bases_;
  float selector_coefficient_;
  int basis_inputs_;
  FrameSums<T> sums_{device_};
  CuMatrix<T> usage_{device_}, weights_{device_}, d_weights_{device_}, y_{device_}, dx_{device_};
};

std::vector<TensorSpec> CheckSelectorAndBases(const Layer& layer) {
  const Model& selector = layer.nested[0];
  const auto bases = std::span(layer.nested).subspan(1);
  if (selector.OutputDim() != std::ssize(bases))
    Fail("its selector has {} outputs, but it has {} bases", selector.OutputDim(), bases.size());
  const int inputs = layer.input_dim - selector.InputDim();
  for (const Model& basis : bases) {
    if (basis.InputDim() != inputs || basis.OutputDim() != layer.output_dim) {
      Fail("a basis has {} inputs and {} outputs, but the dimensions call for {} and {}", basis.InputDim(),
           basis.OutputDim(), inputs, layer.output_dim);
    }
  }
  return {};
}

}  // namespace

std::vector<ComponentType> MultiBasisTypes() {
  return {{{.name = "MultiBasisComponent",
            .settings = {{"SelectorLearnRateCoef", 1}},
            .has_nested = true,
            .tensors = CheckSelectorAndBases},
           FactoriesOf<MultiBasis>()}};
}

}  // namespace senone
