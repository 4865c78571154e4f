// Splice: the frames at given offsets side by side. Edge frames repeat, and streams never mix.
#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class Splice final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit Splice(const Blueprint<T>& plan)
      : device_(plan.device),
        count_(static_cast<int>(plan.layer.indices.size())),
        offsets_(memory_.Upload(plan.layer.indices)) {}

  View Propagate(const Pass& pass, View x) override {
    device_.Apply(
        x.rows * count_, x.cols,
        SpliceFrames<T>{pass.step, pass.shape, offsets_, count_, x, y_.Resize(x.rows, x.cols * count_)});
    return y_.View();
  }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    device_.ApplyToRows(
        b.x.rows, b.dy.cols,
        UnspliceFrames<T>{pass.step, pass.shape, offsets_, count_, b.dy, dx_.Resize(b.x.rows, b.x.cols)});
    return dx_.View();
  }

 private:
  Device& device_;
  DeviceMemory memory_{device_};
  int count_;
  const int* offsets_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

std::vector<TensorSpec> CheckOffsets(const Layer& layer) {
  if (layer.indices.size() * layer.input_dim != static_cast<std::size_t>(layer.output_dim)) {
    Fail("{} offsets of {} inputs do not make {} outputs", layer.indices.size(), layer.input_dim,
         layer.output_dim);
  }
  if (std::ranges::any_of(layer.indices,
                          [](std::int64_t offset) { return std::abs(offset) > kLargestDim; })) {
    Fail("an offset lies more than {} frames away", kLargestDim);
  }
  return {};
}

}  // namespace

std::vector<ComponentType> SpliceTypes() {
  return {{{.name = "Splice", .aliases = {"TimeShift"}, .has_indices = true, .tensors = CheckOffsets},
           FactoriesOf<Splice>(),
           Context::kWholeUtterance}};
}

}  // namespace senone
