// Components that give every frame a mean over its utterance of T frames.
//   SimpleSentenceAveragingComponent   y = sum(x) / (T + Shrinkage), or sum(x) with OnlySumming.
//   SentenceAveragingComponent         y = [mean of nested(x), x].
// A mean is its own transpose, so the backward pass takes the same one of dy.
#include "base/log.h"
#include "nnet/chain.h"
#include "nnet/components/frame_sums.h"

namespace senone {
namespace {

template <class T>
class SimpleSentenceAveraging final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit SimpleSentenceAveraging(const Blueprint<T>& plan)
      : device_(plan.device),
        boost_(plan.layer.Setting("GradientBoost")),
        per_frame_(plan.layer.Setting("OnlySumming") != 0 ? 0 : 1),
        constant_(per_frame_ == 0 ? 1 : plan.layer.Setting("Shrinkage")) {}

  View Propagate(const Pass& pass, View x) override { return Averaged(pass, x, 1, y_); }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    return Averaged(pass, b.dy, boost_, dx_);
  }

 private:
  View Averaged(const Pass& pass, View in, float scale, CuMatrix<T>& out) {
    sums_.Spread({pass.step, pass.shape}, in, {scale, per_frame_, constant_}, out.Resize(in.rows, in.cols));
    return out.View();
  }

  Device& device_;
  float boost_, per_frame_, constant_;
  FrameSums<T> sums_{device_};
  CuMatrix<T> y_{device_}, dx_{device_};
};

template <class T>
class SentenceAveraging final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit SentenceAveraging(const Blueprint<T>& plan)
      : device_(plan.device), nested_(plan, plan.layer.nested[0]), means_(plan.layer.nested[0].OutputDim()) {}

  void Anticipate(const Pass& pass) override { nested_.Anticipate(pass); }

  View Propagate(const Pass& pass, View x) override {
    const MatrixView<T> y = y_.Resize(x.rows, means_ + x.cols);
    Mean(pass, nested_.Propagate(pass, x), y.Cols(0, means_));
    Copy(device_, x, y.Cols(means_, x.cols));
    return y;
  }

  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& sink) override {
    Mean(pass, b.dy.Cols(0, means_), d_nested_.Resize(b.x.rows, means_));
    const View through_mean = nested_.Backpropagate(pass, d_nested_.View(), b.needs_dx, sink);
    if (b.needs_dx) {
      MapElements(device_, through_mean,
                  Store<T>{.out = dx_.Resize(b.x.rows, b.x.cols), .addend = b.dy.Cols(means_, b.x.cols)});
    }
    return dx_.View();
  }

 private:
  void Mean(const Pass& pass, View in, MatrixView<T> out) {
    sums_.Spread({pass.step, pass.shape}, in, {.per_frame = 1, .constant = 0}, out);
  }

  Device& device_;
  Chain<T> nested_;
  int means_;
  FrameSums<T> sums_{device_};
  CuMatrix<T> y_{device_}, d_nested_{device_}, dx_{device_};
};

std::vector<TensorSpec> CheckAveragedNetwork(const Layer& layer) {
  if (layer.nested.size() != 1) Fail("it has {} nested networks, but needs one", layer.nested.size());
  const Model& nested = layer.nested[0];
  if (nested.InputDim() != layer.input_dim || nested.OutputDim() + layer.input_dim != layer.output_dim) {
    Fail("its nested network has {} inputs and {} outputs, but the dimensions call for {} and {}",
         nested.InputDim(), nested.OutputDim(), layer.input_dim, layer.output_dim - layer.input_dim);
  }
  return {};
}

Timing OverWholeUtterance(const Layer& /*layer*/) { return {.whole_utterance = true}; }

}  // namespace

std::vector<ComponentType> SentenceAveragingTypes() {
  return {
      {{.name = "SimpleSentenceAveragingComponent",
        .settings = {{"GradientBoost", 100}, {"Shrinkage", 0}, {"OnlySumming", 0, SettingSpec::kStoredFlag}},
        .tensors = RequireEqualDims,
        .timing = OverWholeUtterance},
       FactoriesOf<SimpleSentenceAveraging>()},
      // Kaldi's prototypes may state a LearnRateFactor, which it neither stores nor uses.
      {{.name = "SentenceAveragingComponent",
        .settings = {{"LearnRateFactor", 100, SettingSpec::kPrototypeOnly}},
        .has_nested = true,
        .tensors = CheckAveragedNetwork,
        .timing = OverWholeUtterance},
       FactoriesOf<SentenceAveraging>()}};
}

}  // namespace senone
