#include "nnet/forwarder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "nnet/input_stage.h"
#include "nnet/loss.h"
#include "nnet/network.h"

namespace senone {
namespace {

// Where utterances lie in a batch: several to a stream, with a row of padding between them.
struct Packing {
  BatchShape shape;
  std::vector<int> first_rows;  // Frame t of an utterance is t * streams rows further on.
};

// As many streams as can be filled evenly; the longest utterance first, each into the shortest stream.
Packing Pack(std::span<const HostMatrix> utterances, int frames, int most_streams) {
  std::vector<int> order(utterances.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return utterances[i].rows; });
  const int longest = utterances[order[0]].rows;
  const int streams = Clamp((frames + longest / 2) / longest, 1, most_streams);
  Packing packing{{0, streams}, std::vector<int>(utterances.size())};
  std::vector<int> next_steps(streams);
  for (const int i : order) {
    const auto next = std::ranges::min_element(next_steps);
    packing.first_rows[i] = *next * streams + static_cast<int>(next - next_steps.begin());
    packing.shape.steps = std::max(packing.shape.steps, *next + utterances[i].rows);
    *next += utterances[i].rows + 1;
  }
  return packing;
}

bool IsRecurrent(const Layer* layer) {
  return TypeOf(*layer).context == Context::kPast || TypeOf(*layer).context == Context::kFuture;
}

std::size_t CountForInputStage(std::span<const Layer> layers) {
  std::size_t count = 0;
  while (count < layers.size() && FitsInputStage(layers.first(count + 1))) ++count;
  return count;
}

template <class T>
class TypedForwarder final : public Forwarder {
 public:
  TypedForwarder(Device& device, int input_dim, std::span<const Layer> front, std::span<const Layer> middle,
                 bool softmax, const ScoreOptions& options)
      : device_(device),
        input_dim_(input_dim),
        recurrent_(std::ranges::any_of(AllLayers(middle), IsRecurrent)),
        stay_on_device_(options.stay_on_device),
        input_(device, input_dim, front),
        network_(device, middle),
        score_{{}, nullptr, softmax, options.apply_log, log_priors_.Upload(options.log_priors), {}} {
    floats_per_frame_ = front.empty() ? input_dim : front.back().output_dim;
    for (const Layer& layer : middle) floats_per_frame_ += layer.output_dim;
  }

  void Add(HostMatrix utterance, const Receiver& receive) override {
    queued_frames_ += utterance.rows;
    queue_.push_back(std::move(utterance));
    if (queued_frames_ >= BatchFrames()) Flush(receive);
  }

  void Flush(const Receiver& receive) override {
    const std::vector<HostMatrix> utterances = std::exchange(queue_, {});
    const int frames = std::exchange(queued_frames_, 0);
    const MatrixView<const float> outputs =
        frames > 0 ? Score(utterances, frames) : MatrixView<const float>{};
    int first = 0;
    for (const HostMatrix& utterance : utterances) {
      receive(outputs.Rows(first, utterance.rows));
      first += utterance.rows;
    }
  }

 private:
  // Products reach their full rate with some hundreds of rows; a recurrence needs many utterances. The
  // activations of a batch are kept to 128 MB on a CPU and 512 MB on a GPU.
  std::int64_t BatchFrames() const {
    const std::int64_t floats = std::int64_t{1} << (device_.IsGpu() ? 27 : 25);
    const std::int64_t frames = std::int64_t{device_.IsGpu() ? 8192 : 512} * (recurrent_ ? 16 : 1);
    return std::min(floats / floats_per_frame_, frames);
  }

  // The outputs, one utterance after another.
  MatrixView<const float> Score(std::span<const HostMatrix> utterances, int frames) {
    const Packing packing = Pack(utterances, frames, recurrent_ ? kMostStreams : 1);
    std::vector<FrameRef> rows(packing.shape.Rows());
    std::vector<int> source_rows;
    auto* features = features_.Array<float>(static_cast<std::size_t>(frames) * input_dim_);
    for (std::size_t i = 0; i < utterances.size(); ++i) {
      const HostMatrix& utterance = utterances[i];
      if (utterance.rows > 0)
        device_.Upload(features, utterance.values.data(), std::span(utterance.values).size_bytes());
      for (int t = 0; t < utterance.rows; ++t, features += input_dim_) {
        source_rows.push_back(packing.first_rows[i] + t * packing.shape.streams);
        rows[source_rows.back()] = {.features = features, .position = {t, utterance.rows - 1 - t}};
      }
    }
    const Pass pass{packing.shape, step_.Upload(std::vector{StepValues{rows_.Upload(rows)}}),
                    /*training=*/false};
    score_.source_rows = source_rows_.Upload(source_rows);
    score_.in = network_.Propagate(pass, input_.Gather(pass));

    const int cols = score_.in.cols;
    const std::size_t size = static_cast<std::size_t>(frames) * cols;
    score_.out = {scores_.Array<float>(size), frames, cols, cols};
    device_.ApplyToRows(frames, cols, score_);
    if (stay_on_device_) return score_.out;
    return {static_cast<const float*>(device_.Fetch(score_.out.data, size * sizeof(float))), frames, cols,
            cols};
  }

  static constexpr int kMostStreams = 256;

  Device& device_;
  int input_dim_;
  bool recurrent_, stay_on_device_;
  std::int64_t floats_per_frame_;
  DeviceMemory features_{device_}, rows_{device_}, step_{device_}, source_rows_{device_},
      log_priors_{device_}, scores_{device_};
  InputStage<T> input_;
  Network<T> network_;
  ScoreRow<T> score_;
  std::vector<HostMatrix> queue_;
  int queued_frames_ = 0;
};

}  // namespace

std::unique_ptr<Forwarder> Forwarder::Create(Device& device, Precision precision, int input_dim,
                                             std::span<const Layer> layers, const ScoreOptions& options) {
  // The first layers go into the gather, and a final softmax into the scoring, where it stays in float.
  const bool softmax = EndsInSoftmax(layers);
  const auto front = layers.first(CountForInputStage(layers));
  const auto middle = layers.subspan(front.size(), layers.size() - front.size() - (softmax ? 1 : 0));
  if (precision == Precision::kBf16)
    return std::make_unique<TypedForwarder<Bf16>>(device, input_dim, front, middle, softmax, options);
  return std::make_unique<TypedForwarder<float>>(device, input_dim, front, middle, softmax, options);
}

}  // namespace senone
