// Functions of one frame whose derivative is a function of x and dy.
//   LengthNormComponent   y = x / |x|, and 0 for a frame of zeros.
//   Log                   y = ln x, with no floor, as in TNet.
#include "nnet/component.h"

namespace senone {
namespace {

template <class T>
class FrameFunction final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit FrameFunction(const Blueprint<T>& plan) : device_(plan.device), is_log_(plan.layer.Is("Log")) {}

  View Propagate(const Pass& pass, View x) override { return Run(pass, x, {}, y_); }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    return Run(pass, b.x, b.dy, dx_);
  }

 private:
  View Run(const Pass& pass, View x, View dy, CuMatrix<T>& room) {
    const MatrixView<T> out = room.Resize(x.rows, x.cols);
    if (is_log_) {
      device_.Apply(x.rows, x.cols, Logarithm<T>{pass.step, x, dy, out});
    } else {
      device_.ApplyToRows(x.rows, x.cols, LengthNormRow<T>{x, dy, out});
    }
    return out;
  }

  Device& device_;
  bool is_log_;
  CuMatrix<T> y_{device_}, dx_{device_};
};

}  // namespace

std::vector<ComponentType> FrameFunctionTypes() {
  return {{{.name = "LengthNormComponent", .tensors = RequireEqualDims}, FactoriesOf<FrameFunction>()},
          {{.name = "Log", .in_kaldi = false, .tensors = RequireEqualDims}, FactoriesOf<FrameFunction>()}};
}

}  // namespace senone
