// ParallelComponent: each nested network on its own run of columns, with the outputs side by side.
#include <deque>

#include "base/log.h"
#include "nnet/chain.h"

namespace senone {
namespace {

template <class T>
class Parallel final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Parallel(const Blueprint<T>& plan) : device_(plan.device) {
    int first_input = 0;
    for (const Model& network : plan.layer.nested) {
      branches_.push_back({{plan, network}, first_input, network.InputDim(), outputs_, network.OutputDim()});
      first_input += network.InputDim();
      outputs_ += network.OutputDim();
    }
  }

  void Anticipate(const Pass& pass) override {
    for (Branch& branch : branches_) branch.chain.Anticipate(pass);
  }

  View Propagate(const Pass& pass, View x) override {
    const MatrixView<T> y = y_.Resize(x.rows, outputs_);
    for (Branch& branch : branches_) Copy(device_, branch.chain.Propagate(pass, branch.In(x)), branch.Out(y));
    return y;
  }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) override {
    const MatrixView<T> dx = b.needs_dx ? dx_.Resize(b.x.rows, b.x.cols) : MatrixView<T>{};
    for (Branch& branch : branches_) {
      const View of_branch = branch.chain.Backpropagate(pass, branch.Out(b.dy), b.needs_dx, sink);
      if (b.needs_dx) Copy(device_, of_branch, branch.In(dx));
    }
    return dx;
  }

 private:
  struct Branch {
    Chain<T> chain;
    int first_input, inputs, first_output, outputs;

    auto In(auto whole) const { return whole.Cols(first_input, inputs); }
    auto Out(auto whole) const { return whole.Cols(first_output, outputs); }
  };

  Device& device_;
  std::deque<Branch> branches_;
  int outputs_ = 0;
  CuMatrix<T> y_{device_}, dx_{device_};
};

std::vector<TensorSpec> CheckBranches(const Layer& layer) {
  std::int64_t inputs = 0, outputs = 0;
  for (const Model& network : layer.nested) {
    inputs += network.InputDim();
    outputs += network.OutputDim();
  }
  if (inputs != layer.input_dim || outputs != layer.output_dim) {
    Fail("it has {} inputs and {} outputs, but its nested networks have {} and {} in all", layer.input_dim,
         layer.output_dim, inputs, outputs);
  }
  return {};
}

}  // namespace

std::vector<ComponentType> ParallelTypes() {
  return {
      {{.name = "ParallelComponent", .has_nested = true, .tensors = CheckBranches}, FactoriesOf<Parallel>()}};
}

}  // namespace senone
