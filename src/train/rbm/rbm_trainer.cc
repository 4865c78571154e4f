#include "train/rbm/rbm_trainer.h"

#include <array>
#include <type_traits>
#include <vector>

#include "nnet/components/rbm.h"
#include "nnet/input_stage.h"
#include "nnet/loss.h"

namespace senone {
namespace {

// A parameter, with its gradient and its last change.
struct RbmTensor {
  RbmTensor(Device& device, const Layer& rbm, const std::string& name, bool in_halves, float l2_penalty)
      : parameter(device, 0, name, {}, in_halves),
        gradient(device, rbm.tensors.at(name).rows, rbm.tensors.at(name).cols),
        change(device, gradient.View().rows, gradient.View().cols),
        l2(l2_penalty) {
    parameter.Load(rbm.tensors.at(name));
  }

  Parameter parameter;
  CuMatrix<float> gradient, change;
  float l2;
};

template <class T>
class TypedRbmTrainer final : public RbmTrainer {
 public:
  using View = MatrixView<const T>;

  TypedRbmTrainer(Device& device, std::span<const Layer> input_stage, const Layer& rbm,
                  const Options& options)
      : device_(device),
        input_(device, input_stage.empty() ? rbm.input_dim : input_stage.front().input_dim, input_stage),
        visible_mean_(MeanOfUnits(rbm, "VisibleType")),
        hidden_mean_(MeanOfUnits(rbm, "HiddenType")),
        per_frame_(1 / static_cast<float>(options.minibatch_size)),
        weights_(device, rbm, "linearity", std::is_same_v<T, Bf16>, options.l2_penalty),
        visible_bias_(device, rbm, "visible_bias", false, 0),
        hidden_bias_(device, rbm, "bias", false, 0) {}

  void SetRates(float learn_rate, float momentum) override {
    rate_memory_.Upload(std::array{RbmRates{learn_rate, momentum}});
  }

  float LearnRate() override {
    RbmRates rates{};
    device_.Download(&rates, rates_, sizeof rates);
    return rates.rate;
  }

  void Step(std::span<const FrameRef> frames, std::uint32_t random_key) override {
    const int count = static_cast<int>(frames.size());
    const Pass pass{
        {1, count},
        step_.Upload(std::array{StepValues{.rows = rows_.Upload(frames), .random_key = random_key}}),
        /*training=*/true};
    totals_.Reserve(count);
    device_.Replay(this, count, [&] { Update(pass); });
  }

  LossTotals TakeTotals() override { return totals_.Take(); }

  void Save(Layer& rbm) const override {
    for (const RbmTensor* tensor : {&weights_, &visible_bias_, &hidden_bias_})
      rbm.tensors[tensor->parameter.Name()] = tensor->parameter.ToHost();
  }

 private:
  View Means(View from, Operand<T> weights, const RbmTensor& bias, Activation function, CuMatrix<T>& out) {
    Gemm(device_, AsIs(from), weights,
         Store<T>{.out = out.Resize(from.rows, weights.Cols()),
                  .bias = bias.parameter.Values(),
                  .activation = function});
    return out.View();
  }

  void Update(const Pass& pass) {
    const View w = weights_.parameter.template As<T>(), v = input_.Gather(pass);
    const View h = Means(v, Transposed(w), hidden_bias_, hidden_mean_, h_);
    device_.Apply(
        h.rows, h.cols,
        SampleUnits<T>{h, hidden_mean_ == Activation::kIdentity, pass.step, sample_.Resize(h.rows, h.cols)});
    const View v1 = Means(sample_.View(), AsIs(w), visible_bias_, visible_mean_, v1_);
    const View h1 = Means(v1, Transposed(w), hidden_bias_, hidden_mean_, h1_);
    Compare(v, v1);
    AddToGradients(v, h, /*of_data=*/true);
    AddToGradients(v1, h1, /*of_data=*/false);
    for (const RbmTensor* tensor : {&weights_, &visible_bias_, &hidden_bias_}) {
      const Parameter& values = tensor->parameter;
      device_.Apply(
          values.Rows(), values.Cols(),
          RbmStep{tensor->gradient.View(), values.Master(), tensor->change.View(), tensor->l2, rates_});
    }
  }

  void Compare(View v, View v1) {
    constexpr int kMoments = CompareReconstruction<T>::kMoments;
    device_.ApplyToRows(
        v.rows, v.cols,
        CompareReconstruction<T>{v, v1, totals_.OnDevice(), moments_.Resize(v.rows, kMoments)});
    if (visible_mean_ != Activation::kIdentity) return;
    Reduce(device_, Statistic::kMean, moments_.View(), mean_moments_.Resize(1, kMoments));
    device_.Apply(1, 1, JudgeReconstruction{mean_moments_.View().data, rates_});
  }

  // The data's term starts each gradient, and the reconstruction's is subtracted from it.
  void AddToGradients(View v, View h, bool of_data) {
    const auto into = [&](const RbmTensor& tensor) {
      const MatrixView<float> gradient = tensor.gradient.View();
      return Store<float>{gradient, of_data ? per_frame_ : -per_frame_,
                          of_data ? MatrixView<float>{} : gradient};
    };
    Gemm(device_, Transposed(h), AsIs(v), into(weights_));
    ReduceEachColumn(device_, Reducer::kSum, Terms<T>{v}, into(visible_bias_));
    ReduceEachColumn(device_, Reducer::kSum, Terms<T>{h}, into(hidden_bias_));
  }

  Device& device_;
  InputStage<T> input_;
  Activation visible_mean_, hidden_mean_;
  float per_frame_;
  RbmTensor weights_, visible_bias_, hidden_bias_;
  DeviceMemory rows_{device_}, step_{device_}, rate_memory_{device_};
  RbmRates* rates_ = rate_memory_.Array<RbmRates>(1);
  RowTotals totals_{device_};
  CuMatrix<T> h_{device_}, sample_{device_}, v1_{device_}, h1_{device_};
  CuMatrix<float> moments_{device_}, mean_moments_{device_};
};

}  // namespace

std::unique_ptr<RbmTrainer> RbmTrainer::Create(Device& device, std::span<const Layer> input_stage,
                                               const Layer& rbm, const Options& options) {
  if (options.precision == Precision::kBf16)
    return std::make_unique<TypedRbmTrainer<Bf16>>(device, input_stage, rbm, options);
  return std::make_unique<TypedRbmTrainer<float>>(device, input_stage, rbm, options);
}

}  // namespace senone
