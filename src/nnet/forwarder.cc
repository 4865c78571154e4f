#include "nnet/forwarder.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <utility>

#include "nnet/network.h"
#include "nnet/row_scorer.h"

namespace senone {
namespace {

// Where utterances lie in a batch: several to a stream, with padding between them. Each starts at a
// multiple of the stride, and a row of padding is left above it.
struct Packing {
  BatchShape shape;
  std::vector<int> first_rows;  // Frame t of an utterance is t * streams rows further on.
};

// In that order, each into the shortest stream.
Packing PackInto(int streams, std::span<const HostMatrix> utterances, std::span<const int> order,
                 int stride) {
  Packing packing{{0, streams}, std::vector<int>(utterances.size())};
  std::vector<int> next_steps(streams);
  for (const int i : order) {
    const auto next = std::ranges::min_element(next_steps);
    packing.first_rows[i] = *next * streams + static_cast<int>(next - next_steps.begin());
    packing.shape.steps = std::max(packing.shape.steps, *next + utterances[i].rows);
    *next += RoundUp(utterances[i].rows, stride) + stride;
  }
  return packing;
}

// The longest go first. Streams fill evenly if they are as long as the longest utterance, or if each has as
// many utterances, so those counts are tried.
Packing BestPacking(std::span<const HostMatrix> utterances, int frames, int most_streams, int step_cost,
                    int stride) {
  const int count = static_cast<int>(utterances.size());
  std::vector<int> order(count);
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return utterances[i].rows; });
  const int longest = utterances[order[0]].rows;
  std::set<int> tried;
  std::vector<Packing> packings;
  for (const int wanted :
       {(frames + longest / 2) / longest, count, CeilDiv(count, 2), CeilDiv(count, 3), CeilDiv(count, 4)}) {
    if (const int streams = Clamp(wanted, 1, most_streams); tried.insert(streams).second)
      packings.push_back(PackInto(streams, utterances, order, stride));
  }
  return std::ranges::min(packings, {}, [&](const Packing& packing) {
    return std::int64_t{packing.shape.steps} * (packing.shape.streams + step_cost);
  });
}

class BatchForwarder final : public Forwarder {
 public:
  BatchForwarder(Device& device, Precision precision, int input_dim, std::span<const Layer> layers,
                 const ScoreOptions& options, SharedParameters* shared)
      : input_dim_(input_dim),
        timing_(TimingOf(layers)),
        overlaps_(device.IsGpu() && !options.stay_on_device),
        step_cost_(device.IsGpu() ? 100 : 2),
        batch_frames_(FramesInBatch(device, input_dim, layers, timing_.recurrent)),
        features_(device),
        batches_{Batch{{device, options}}, Batch{{device, options}}},
        scorer_(RowScorer::Create(device, precision, input_dim, layers, options, shared)) {}

  void Add(HostMatrix utterance, const Receiver& receive) override {
    queued_frames_ += utterance.rows;
    queue_.push_back(std::move(utterance));
    if (queued_frames_ < batch_frames_) return;
    if (!overlaps_) return Flush(receive);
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

  bool FoundFinite() const override { return found_finite_; }
  Timing GetTiming() const override { return timing_; }

 private:
  struct Batch {
    ScoreBuffer scores;  // One utterance after another.
    std::vector<int> lengths = {};
  };

  int OutputRows(const HostMatrix& utterance) const {
    return timing_.one_output ? std::min(utterance.rows, 1) : CeilDiv(utterance.rows, timing_.stride);
  }

  void StartBatch(Batch& batch) {
    const std::vector<HostMatrix> utterances = std::exchange(queue_, {});
    const int frames = std::exchange(queued_frames_, 0);
    for (const HostMatrix& utterance : utterances) batch.lengths.push_back(OutputRows(utterance));
    if (frames > 0) scorer_->Score(LayOut(utterances, frames), batch.scores);
  }

  void HandOver(Batch& batch, const Receiver& receive) {
    const MatrixView<const float> outputs = batch.scores.Await();
    found_finite_ = batch.scores.FoundFinite();
    int first = 0;
    for (const int rows : std::exchange(batch.lengths, {})) {
      receive(outputs.Rows(first, rows));
      first += rows;
    }
  }

  // Uploads the features, and says which row each frame takes.
  RowsToScore LayOut(std::span<const HostMatrix> utterances, int frames) {
    const Packing packing =
        BestPacking(utterances, frames, timing_.recurrent ? kMostStreams : 1, step_cost_, timing_.stride);
    RowsToScore rows{packing.shape, std::vector<FrameRef>(packing.shape.Rows()), {}};
    std::vector<float> joined;  // One upload, as a GPU takes only a few without making the host wait.
    joined.reserve(static_cast<std::size_t>(frames) * input_dim_);
    for (const HostMatrix& utterance : utterances)
      joined.insert(joined.end(), utterance.values.begin(), utterance.values.end());
    const float* features = features_.Upload(joined);
    for (std::size_t i = 0; i < utterances.size(); ++i) {
      const HostMatrix& utterance = utterances[i];
      for (int t = 0; t < utterance.rows; ++t, features += input_dim_) {
        const int row = packing.first_rows[i] + t * packing.shape.streams;
        rows.frames[row] = {.features = features, .position = {t, utterance.rows - 1 - t}};
        const int streams = packing.shape.streams;
        if (timing_.one_output ? t + 1 == utterance.rows : t % timing_.stride == 0)
          rows.wanted.push_back(row / streams / timing_.stride * streams + row % streams);
      }
    }
    return rows;
  }

  static constexpr int kMostStreams = 256;

  int input_dim_;
  Timing timing_;
  bool overlaps_, found_finite_ = false;
  // Of a recurrent step besides its rows, in rows: it reads all the weights, or launches kernels.
  int step_cost_;
  int batch_frames_;
  DeviceMemory features_;
  std::array<Batch, 2> batches_;
  int turn_ = 0;
  std::unique_ptr<RowScorer> scorer_;
  std::vector<HostMatrix> queue_;
  int queued_frames_ = 0;
};

}  // namespace

std::unique_ptr<Forwarder> Forwarder::Create(Device& device, Precision precision, int input_dim,
                                             std::span<const Layer> layers, const ScoreOptions& options,
                                             SharedParameters* shared) {
  return std::make_unique<BatchForwarder>(device, precision, input_dim, layers, options, shared);
}

}  // namespace senone
