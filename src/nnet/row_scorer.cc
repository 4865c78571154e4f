#include "nnet/row_scorer.h"

#include <algorithm>
#include <utility>

#include "nnet/input_stage.h"
#include "nnet/loss.h"
#include "nnet/network.h"

namespace senone {
namespace {

// The first layers go into the gather, and a final softmax into the scoring, where it stays in float.
struct LayerParts {
  explicit LayerParts(std::span<const Layer> layers, bool rows_are_strided = false)
      : softmax(EndsInSoftmax(layers)),
        front(layers.first(CountForInputStage(layers, rows_are_strided))),
        middle(layers.subspan(front.size(), layers.size() - front.size() - (softmax ? 1 : 0))) {}

  bool softmax;
  std::span<const Layer> front, middle;
};

template <class T>
class TypedRowScorer final : public RowScorer {
 public:
  TypedRowScorer(Device& device, int input_dim, const LayerParts& parts, const ScoreOptions& options,
                 SharedParameters* shared)
      : device_(device),
        input_(device, input_dim, parts.front),
        network_(device, parts.middle, {}, shared),
        score_{{}, nullptr, parts.softmax, options.apply_log, log_priors_.Upload(options.log_priors), {}} {
    const auto pin = [&](const Parameter& parameter) {
      if (const MatrixView<const T> weights = parameter.As<T>())
        device_.Pin(pinned_.emplace_back(weights.data));
    };
    std::ranges::for_each(network_.Parameters(), pin);
    if (shared != nullptr) std::ranges::for_each(*shared, pin, &SharedParameters::value_type::second);
  }

  ~TypedRowScorer() override {
    for (const void* weights : pinned_) device_.Unpin(weights);
  }

  void Score(const RowsToScore& rows, ScoreBuffer& scores) override {
    const Pass pass{.shape = rows.shape,
                    .step = step_.Upload(std::vector{StepValues{frames_.Upload(rows.frames)}}),
                    .training = false,
                    .look_ahead = rows.look_ahead};
    score_.source_rows = wanted_.Upload(rows.wanted);
    score_.in = network_.Propagate(pass, input_.Gather(pass)).values;
    score_.out = scores.Room(static_cast<int>(rows.wanted.size()), score_.in.cols);
    device_.ApplyToRows(score_.out.rows, score_.out.cols, score_);
    scores.Send();
  }

  const NamedState& Carried() const override { return network_.Carried(); }

 private:
  Device& device_;
  DeviceMemory frames_{device_}, step_{device_}, wanted_{device_}, log_priors_{device_};
  InputStage<T> input_;
  Network<T> network_;
  ScoreRow<T> score_;
  std::vector<const void*> pinned_;
};

}  // namespace

MatrixView<float> ScoreBuffer::Room(int rows, int cols) {
  scores_ = {nullptr, rows, cols, cols};
  scores_.data = memory_.Array<float>(Floats());
  return scores_;
}

void ScoreBuffer::Send() {
  if (stay_on_device_) return;
  if (check_finite_) Reduce(device_, Statistic::kSum, scores_, scores_.Row(scores_.rows));
  transfer_->Start(scores_.data, sizeof(float) * Floats());
}

MatrixView<const float> ScoreBuffer::Await() {
  MatrixView<const float> scores = std::exchange(scores_, {});
  found_finite_ = false;
  if (!scores || stay_on_device_) return scores;
  scores.data = static_cast<const float*>(transfer_->Await());
  if (check_finite_) found_finite_ = AllFinite(std::span(&scores(scores.rows, 0), scores.cols));
  return scores;
}

std::unique_ptr<RowScorer> RowScorer::Create(Device& device, Precision precision, int input_dim,
                                             std::span<const Layer> layers, const ScoreOptions& options,
                                             SharedParameters* shared, bool rows_are_strided) {
  const LayerParts parts(layers, rows_are_strided);
  if (precision == Precision::kBf16)
    return std::make_unique<TypedRowScorer<Bf16>>(device, input_dim, parts, options, shared);
  return std::make_unique<TypedRowScorer<float>>(device, input_dim, parts, options, shared);
}

std::size_t CountForInputStage(std::span<const Layer> layers, bool rows_are_strided) {
  std::size_t count = 0;
  while (count < layers.size() && FitsInputStage(layers.first(count + 1), rows_are_strided)) ++count;
  return count;
}

int FramesInBatch(const Device& device, int input_dim, std::span<const Layer> layers, bool recurrent) {
  const LayerParts parts(layers);
  std::int64_t floats_per_frame = parts.front.empty() ? input_dim : parts.front.back().output_dim;
  int stride = 1;
  for (const Layer& layer : parts.middle) {
    stride *= OwnTiming(layer).stride;
    for (const Layer* each : AllLayers(std::span(&layer, 1))) floats_per_frame += each->output_dim / stride;
  }
  const std::int64_t floats = std::int64_t{1} << (device.IsGpu() ? 27 : 25);
  const int frames = stride * (device.IsGpu() ? 8192 * (recurrent ? 16 : 1) : (recurrent ? 16384 : 384));
  return static_cast<int>(std::clamp<std::int64_t>(floats / floats_per_frame, 1, frames));
}

}  // namespace senone
