#include "nnet/forwarder.h"

#include <algorithm>
#include <array>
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
        recurrent_(std::ranges::any_of(middle, IsRecurrent)),
        one_output_(ContextOf(middle) == Context::kOneOutput),
        stay_on_device_(options.stay_on_device),
        input_(device, input_dim, front),
        network_(device, middle),
        score_{{}, nullptr, softmax, options.apply_log, log_priors_.Upload(options.log_priors), {}} {
    network_.PinWeights(device);
    floats_per_frame_ = front.empty() ? input_dim : front.back().output_dim;
    for (const Layer& layer : middle) floats_per_frame_ += layer.output_dim;
  }

  void Add(HostMatrix utterance, const Receiver& receive) override {
    queued_frames_ += utterance.rows;
    queue_.push_back(std::move(utterance));
    if (queued_frames_ < BatchFrames()) return;
    if (!device_.IsGpu() || stay_on_device_) return Flush(receive);
    // While the GPU scores this batch and sends it, the host hands over the one before.
    StartBatch(batches_[turn_]);
    turn_ ^= 1;
    HandOver(batches_[turn_], receive);
  }

  void Flush(const Receiver& receive) override {
    StartBatch(batches_[turn_]);
    HandOver(batches_[turn_ ^ 1], receive);
    HandOver(batches_[turn_], receive);
  }

 private:
  struct Batch {
    explicit Batch(Device& device) : memory(device), transfer(device.NewTransfer()) {}

    DeviceMemory memory;
    std::unique_ptr<Transfer> transfer;
    MatrixView<const float> outputs;  // On the device, one utterance after another.
    std::vector<int> lengths;
  };

  int OutputRows(const HostMatrix& utterance) const {
    return one_output_ ? std::min(utterance.rows, 1) : utterance.rows;
  }

  void StartBatch(Batch& batch) {
    const std::vector<HostMatrix> utterances = std::exchange(queue_, {});
    const int frames = std::exchange(queued_frames_, 0);
    for (const HostMatrix& utterance : utterances) batch.lengths.push_back(OutputRows(utterance));
    batch.outputs = frames > 0 ? Score(utterances, frames, batch.memory) : MatrixView<const float>{};
    if (batch.outputs && !stay_on_device_)
      batch.transfer->Start(batch.outputs.data, sizeof(float) * batch.outputs.rows * batch.outputs.cols);
  }

  void HandOver(Batch& batch, const Receiver& receive) {
    MatrixView<const float> outputs = std::exchange(batch.outputs, {});
    if (outputs && !stay_on_device_) outputs.data = static_cast<const float*>(batch.transfer->Await());
    int first = 0;
    for (const int rows : std::exchange(batch.lengths, {})) {
      receive(outputs.Rows(first, rows));
      first += rows;
    }
  }

  // Products reach their full rate with some hundreds of rows; a recurrence needs many utterances. The
  // activations of a batch are kept to 128 MB on a CPU and 512 MB on a GPU.
  std::int64_t BatchFrames() const {
    const std::int64_t floats = std::int64_t{1} << (device_.IsGpu() ? 27 : 25);
    const std::int64_t frames = std::int64_t{device_.IsGpu() ? 8192 : 512} * (recurrent_ ? 16 : 1);
    return std::min(floats / floats_per_frame_, frames);
  }

  MatrixView<const float> Score(std::span<const HostMatrix> utterances, int frames, DeviceMemory& memory) {
    const Packing packing = Pack(utterances, frames, recurrent_ ? kMostStreams : 1);
    std::vector<FrameRef> rows(packing.shape.Rows());
    std::vector<int> source_rows;
    std::vector<float> joined;  // One upload, as a GPU takes only a few without making the host wait.
    joined.reserve(static_cast<std::size_t>(frames) * input_dim_);
    for (const HostMatrix& utterance : utterances)
      joined.insert(joined.end(), utterance.values.begin(), utterance.values.end());
    const float* features = features_.Upload(joined);
    for (std::size_t i = 0; i < utterances.size(); ++i) {
      const HostMatrix& utterance = utterances[i];
      for (int t = 0; t < utterance.rows; ++t, features += input_dim_) {
        const int row = packing.first_rows[i] + t * packing.shape.streams;
        rows[row] = {.features = features, .position = {t, utterance.rows - 1 - t}};
        if (t >= utterance.rows - OutputRows(utterance)) source_rows.push_back(row);
      }
    }
    const Pass pass{packing.shape, step_.Upload(std::vector{StepValues{rows_.Upload(rows)}}),
                    /*training=*/false};
    score_.source_rows = source_rows_.Upload(source_rows);
    score_.in = network_.Propagate(pass, input_.Gather(pass));

    const int cols = score_.in.cols;
    score_.out = {memory.Array<float>(source_rows.size() * cols), static_cast<int>(source_rows.size()), cols,
                  cols};
    device_.ApplyToRows(score_.out.rows, cols, score_);
    return score_.out;
  }

  static constexpr int kMostStreams = 256;

  Device& device_;
  int input_dim_;
  bool recurrent_, one_output_, stay_on_device_;
  std::int64_t floats_per_frame_;
  DeviceMemory features_{device_}, rows_{device_}, step_{device_}, source_rows_{device_},
      log_priors_{device_};
  std::array<Batch, 2> batches_{Batch(device_), Batch(device_)};
  int turn_ = 0;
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
