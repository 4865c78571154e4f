// BatchNorm: y = (x - mean) / sqrt(variance + 0.001) for each channel, with no learned scale or shift.
// Training takes the batch's statistics and keeps their running averages, which scoring takes. See
// ops/norm_ops.h.
#include "base/log.h"
#include "nnet/component.h"

namespace senone {
namespace {

int ChannelsOf(const Layer& layer) {
  return layer.Count("Channels") > 0 ? layer.Count("Channels") : layer.input_dim;
}

template <class T>
class BatchNorm final : public Component<T> {
 public:
  using View = MatrixView<const T>;

  explicit BatchNorm(const Blueprint<T>& plan)
      : device_(plan.device),
        fusion_(plan.fusion),
        channels_(ChannelsOf(plan.layer)),
        adapts_(plan.layer.Setting("LearnRateCoef") != 0),
        mean_(plan.Vector("mean", {.coefficient = 0, .is_statistic = true})),
        variance_(plan.Vector("variance", {.coefficient = 0, .is_statistic = true})),
        by_column_(device_, 4, plan.layer.input_dim),
        standardizer_{by_column_.View().Row(0).data, by_column_.View().Row(1).data},
        correction_{by_column_.View().Row(2).data, by_column_.View().Row(3).data} {}

  View Propagate(const Pass& pass, View x) override { return PropagateAndAdd(pass, x, {}); }

  View PropagateAndAdd(const Pass& pass, View x, Addend<T> addend) override {
    if (pass.training && adapts_) {
      device_.ApplyToRows(
          channels_, WorkOfChannel(x),
          SettleMoments<T>{SumInParts(MomentTerms<T>{x, pass.step}), x, pass.step, standardizer_,
                           mean_.Master().whole.data, variance_.Master().whole.data, count_});
    } else {
      device_.Apply(1, x.cols,
                    UseStoredMoments{mean_.Values(), variance_.Values(), channels_, standardizer_});
    }
    device_.Apply(x.rows, x.cols,
                  Normalize<T>{x, addend.values, addend.scale, standardizer_, fusion_.dropout.MaskFor(pass),
                               pass.step, y_.Resize(x.rows, x.cols)});
    return y_.View();
  }

  // With stored statistics, the correction stays 0.
  View Backpropagate(const Pass& pass, const Backward<T>& b, GradientSink<T>& /*sink*/) override {
    if (!b.needs_dx) return {};
    const DropMask dropout = fusion_.dropout.MaskFor(pass);
    if (adapts_) {
      device_.ApplyToRows(channels_, WorkOfChannel(b.x),
                          SettleSlopes{SumInParts(SlopeTerms<T>{b.dy, b.x, standardizer_.centre, dropout}),
                                       count_, standardizer_.scale, correction_});
    }
    device_.Apply(b.x.rows, b.x.cols,
                  DiffNormalize<T>{b.x, b.dy, standardizer_, correction_, dropout,
                                   fusion_.before == Activation::kRelu ? 0 : -INFINITY, pass.step,
                                   dx_.Resize(b.x.rows, b.x.cols)});
    return dx_.View();
  }

 private:
  static constexpr int kRowsInPart = 256;

  // As a number of columns. Each of a channel's sums is a scattered read, which costs as much as several.
  int WorkOfChannel(View x) const { return 8 * CeilDiv(x.rows, kRowsInPart) * (x.cols / channels_); }

  template <class Source>
  ChannelSums<Source::kSums> SumInParts(const Source& terms) {
    const MatrixView<float> parts =
        device_.Scratch(CeilDiv(terms.values.rows, kRowsInPart) * Source::kSums, terms.values.cols);
    device_.ApplyToColumns(ReduceColumns<Source, Store<float>>{Reducer::kSum, terms, kRowsInPart, {parts}});
    return {parts, channels_};
  }

  Device& device_;
  Fusion fusion_;
  int channels_;
  bool adapts_;
  const Parameter &mean_, &variance_;
  CuMatrix<float> by_column_;
  Standardizer standardizer_;
  SlopeCorrection correction_;
  DeviceMemory count_memory_{device_};
  float* count_ = count_memory_.Array<float>(1);
  CuMatrix<T> y_{device_}, dx_{device_};
};

std::vector<TensorSpec> MeanAndVariance(const Layer& layer) {
  RequireEqualDims(layer);
  const int channels = ChannelsOf(layer);
  if (layer.input_dim % channels != 0)
    Fail("{} inputs are not whole runs of <Channels> {}", layer.input_dim, channels);
  return {{"mean", TensorSpec::kVector, channels, Uniform(0, 0), /*counts_as_parameters=*/false},
          {"variance", TensorSpec::kVector, channels, Uniform(1, 0), /*counts_as_parameters=*/false}};
}

}  // namespace

std::vector<ComponentType> BatchNormTypes() {
  return {{{.name = "BatchNorm",
            .in_kaldi = false,
            .settings = {{"Channels", 0, SettingSpec::kStoredCount, 0, kLargestDim}, {"LearnRateCoef", 1}},
            .tensors = MeanAndVariance},
           FactoriesOf<BatchNorm>(),
           {.relu_slope = true, .dropout = true, .addend_forward = true}}};
}

}  // namespace senone
