// Bypass: y = nested(x) + Scale * x. The layers at the nested network's ends do the additions, where they
// can.
#include "base/log.h"
#include "nnet/chain.h"

namespace senone {
namespace {

template <class T>
class Bypass final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Bypass(const Blueprint<T>& plan)
      : nested_(plan, plan.layer.nested[0]), scale_(plan.layer.Setting("Scale")) {}

  void Anticipate(const Pass& pass) override { nested_.Anticipate(pass); }
  View Propagate(const Pass& pass, View x) override { return nested_.Propagate(pass, x, {x, scale_}); }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) override {
    return nested_.Backpropagate(pass, b.dy, b.needs_dx, sink, {b.dy, scale_});
  }

 private:
  Chain<T> nested_;
  float scale_;
};

std::vector<TensorSpec> CheckBypassedNetwork(const Layer& layer) {
  if (layer.nested.size() != 1) Fail("it has {} nested networks, but needs one", layer.nested.size());
  const Model& nested = layer.nested[0];
  if (nested.InputDim() != layer.input_dim || nested.OutputDim() != layer.input_dim) {
    Fail("its nested network has {} inputs and {} outputs, but needs {} of each", nested.InputDim(),
         nested.OutputDim(), layer.input_dim);
  }
  return RequireEqualDims(layer);
}

}  // namespace

std::vector<ComponentType> BypassTypes() {
  return {{{.name = "Bypass",
            .in_kaldi = false,
            .settings = {{"Scale", 1}},
            .has_nested = true,
            .tensors = CheckBypassedNetwork},
           FactoriesOf<Bypass>()}};
}

}  // namespace senone
