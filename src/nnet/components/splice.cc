// Splice: the frames at given offsets side by side. Edge frames repeat, and streams never mix.
// StridedSplice does that only for every Stride-th frame, from the first. With a product above it, it is a
// convolution over time.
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
        stride_(OwnTiming(plan.layer).stride),
        offsets_(memory_.Upload(plan.layer.indices)) {}

  View Propagate(const Pass& pass, View x) override {
    const MatrixView<T> y = y_.Resize(pass.shape.Strided(stride_).Rows(), x.cols * count_);
    device_.Apply(y.rows * count_, x.cols,
                  SpliceFrames<T>{pass.step, pass.shape, offsets_, count_, stride_, x, y});
    return y_.View();
  }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    device_.ApplyToRows(b.x.rows, b.dy.cols,
                        UnspliceFrames<T>{pass.step, pass.shape, offsets_, count_, stride_, b.dy,
                                          dx_.Resize(b.x.rows, b.x.cols)});
    return dx_.View();
  }

 private:
  Device& device_;
  DeviceMemory memory_{device_};
  int count_, stride_;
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

Timing TimingOfSplice(const Layer& layer) {
  Timing timing{.stride = layer.type->settings.empty() ? 1 : layer.Count("Stride")};
  for (const std::int64_t offset : layer.indices) {
    timing.left = std::max(timing.left, -offset);
    timing.right = std::max(timing.right, offset);
  }
  return timing;
}

}  // namespace

std::vector<ComponentType> SpliceTypes() {
  const LayerType plain{.name = "Splice",
                        .aliases = {"TimeShift"},
                        .has_indices = true,
                        .tensors = CheckOffsets,
                        .timing = TimingOfSplice,
                        .splices = true};
  LayerType strided = plain;
  strided.name = "StridedSplice";
  strided.aliases = {};
  strided.in_kaldi = false;
  strided.settings = {{"Stride", 1, SettingSpec::kStoredCount, 1, 1024}};
  return {{plain, FactoriesOf<Splice>()}, {strided, FactoriesOf<Splice>()}};
}

}  // namespace senone
