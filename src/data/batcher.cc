#include "data/batcher.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace senone {
namespace {

// Collects batches into plans, and keeps utterances on the device until their last batch has been handed
// over.
class PlanningBatcher : public Batcher {
 public:
  PlanningBatcher(const BatchOptions& options, Random random, Consumer consume)
      : options_(options), random_(random), consume_(std::move(consume)) {}

 protected:
  // The rows of a new batch, all padding, for the caller to fill before EndBatch.
  std::span<FrameRef> BeginBatch(BatchShape shape, int steps_multiple = 1) {
    const int last_step = shape.steps - 1;
    shape.steps = RoundUp(shape.steps, steps_multiple);
    plan_.batches.push_back({shape, 0, last_step});
    plan_.rows.resize(plan_.rows.size() + shape.Rows());
    return std::span(plan_.rows).last(shape.Rows());
  }

  void EndBatch() {
    Plan::Batch& batch = plan_.batches.back();
    const auto rows = std::span(plan_.rows).last(batch.shape.Rows());
    const auto is_frame = [](const FrameRef& row) { return row.position.IsFrame(); };
    batch.num_frames = static_cast<int>(std::ranges::count_if(rows, is_frame));
    if (plan_.rows.size() >= kPlanRows) HandOver();
  }

  // In place of those two. Streams that are left over are padding.
  void AddTranscribed(BatchShape shape, std::span<const Utterance> group) {
    Plan::Batch& batch = plan_.batches.emplace_back(shape, 0, group[0].whole.frames - 1);
    for (const Utterance& utterance : group) {
      plan_.utterances.push_back(utterance.whole);
      batch.num_frames += utterance.frames;
      Retire(utterance);
    }
    plan_.utterances.resize(plan_.utterances.size() + shape.streams - group.size());
    if (plan_.batches.size() >= kPlanBatches) HandOver();
  }

  // For an utterance whose frames are all in batches.
  void Retire(Utterance utterance) { retired_.push_back(std::move(utterance)); }

  void HandOver() {
    if (!plan_.batches.empty()) consume_(plan_);
    plan_.batches.clear();
    plan_.rows.clear();
    plan_.utterances.clear();
    retired_.clear();
  }

  const BatchOptions& Options() const { return options_; }

  template <class Range>
  void ShuffleIfAsked(Range&& range) {
    if (options_.shuffle) std::ranges::shuffle(range, random_);
  }

 private:
  static constexpr std::size_t kPlanRows = 1 << 15, kPlanBatches = 8;

  BatchOptions options_;
  Random random_;
  Consumer consume_;
  Plan plan_;
  std::vector<Utterance> retired_;
};

// Utterances fill a buffer, which is shuffled and used up; what is left over leads the next one.
class FrameBatcher final : public PlanningBatcher {
 public:
  using PlanningBatcher::PlanningBatcher;

  void Add(const Utterance& utterance) override {
    for (int t = 0; t < utterance.frames; ++t) {
      if (const FrameRef frame = utterance.Frame(t); frame.weight != 0) buffer_.push_back(frame);
    }
    filling_.push_back(utterance);
    if (std::ssize(buffer_) > std::max(Options().randomizer_size, Options().minibatch_size))
      Drain(Options().minibatch_size);
  }

  void Finish() override { Drain(1); }

 private:
  void Drain(std::size_t smallest_batch) {
    ShuffleIfAsked(std::span(buffer_).subspan(left_over_));
    std::span<const FrameRef> rest = buffer_;
    while (rest.size() >= smallest_batch) {
      const int size = static_cast<int>(std::min<std::size_t>(rest.size(), Options().minibatch_size));
      std::ranges::copy(rest.first(size), BeginBatch({1, size}).begin());
      EndBatch();
      rest = rest.subspan(size);
    }
    HandOver();
    left_over_ = rest.size();
    buffer_.erase(buffer_.begin(), buffer_.end() - std::ssize(rest));
    owners_of_left_over_ = std::exchange(filling_, {});
  }

  std::vector<FrameRef> buffer_;
  std::size_t left_over_ = 0;
  std::vector<Utterance> filling_, owners_of_left_over_;
};

// Each stream takes the next utterance at the first chunk after it ends its own.
class ChunkBatcher final : public PlanningBatcher {
 public:
  using PlanningBatcher::PlanningBatcher;

  void Add(const Utterance& utterance) override {
    *std::ranges::find_if(streams_, &Stream::IsFree) = {utterance, 0};
    while (std::ranges::none_of(streams_, &Stream::IsFree)) NextChunk();
  }

  void Finish() override {
    while (!std::ranges::all_of(streams_, &Stream::IsFree)) NextChunk();
    HandOver();
  }

 private:
  struct Stream {
    Utterance utterance{};
    int next_frame = 0;

    bool IsFree() const { return next_frame == utterance.frames; }
  };

  void NextChunk() {
    const BatchShape shape{Options().chunk_steps, Options().num_streams, /*continues=*/true};
    const std::span<FrameRef> rows = BeginBatch(shape);
    for (int s = 0; s < shape.streams; ++s) {
      Stream& stream = streams_[s];
      if (stream.IsFree()) continue;
      for (int t = 0; t < shape.steps && !stream.IsFree(); ++t) {
        rows[t * shape.streams + s] = stream.utterance.Frame(stream.next_frame++);
      }
      if (stream.IsFree()) Retire(std::exchange(stream, {}).utterance);
    }
    EndBatch();
  }

  std::vector<Stream> streams_ = std::vector<Stream>(Options().num_streams);
};

// A pool of utterances is sorted by length and cut into batches, so that there is little padding.
class UtteranceBatcher final : public PlanningBatcher {
 public:
  using PlanningBatcher::PlanningBatcher;

  void Add(const Utterance& utterance) override {
    constexpr std::int64_t kPoolBatches = 32;
    pool_.push_back(utterance);
    pool_frames_ += utterance.frames;
    if (IsTranscribed()) return pool_frames_ >= Options().randomizer_size ? Drain() : void();
    // One stream has no padding to save, and keeps the input's order.
    if (Options().num_streams == 1 || std::ssize(pool_) >= kPoolBatches * Options().num_streams) Drain();
  }

  void Finish() override {
    Drain();
    HandOver();
  }

 private:
  bool IsTranscribed() const { return Options().batching == Batching::kTranscribed; }
  int Length(const Utterance& utterance) const {
    return IsTranscribed() ? utterance.whole.frames : utterance.frames;
  }

  // For transcripts the rows above the stride also come in eights, as the GPU's library wants for its
  // gradients.
  int StepsMultiple(int longest) const {
    if (!Options().few_shapes) return 1;
    const int multiple = std::max(static_cast<int>(std::bit_floor<unsigned>(longest)) / 32, 4);
    return IsTranscribed() ? RoundUp(multiple, 8 * Options().stride) : multiple;
  }

  int FittingStreams(int longest) const {
    const int steps = IsTranscribed() ? RoundUp(longest, StepsMultiple(longest)) : longest;
    return Clamp(Options().max_batch_frames / steps, 1, Options().num_streams);
  }

  void Drain() {
    std::ranges::stable_sort(pool_, std::greater(),
                             [&](const Utterance& utterance) { return Length(utterance); });
    std::vector<std::span<const Utterance>> groups;
    for (std::span<const Utterance> rest = pool_; !rest.empty(); rest = rest.subspan(groups.back().size()))
      groups.push_back(rest.first(std::min<std::size_t>(FittingStreams(Length(rest[0])), rest.size())));
    ShuffleIfAsked(groups);
    for (const auto group : groups) AddBatch(group);
    if (IsTranscribed()) HandOver();  // So that no more than a pool is held.
    pool_.clear();
    pool_frames_ = 0;
  }

  void AddBatch(std::span<const Utterance> group) {
    const int longest = Length(group[0]), streams = static_cast<int>(group.size());
    if (IsTranscribed()) {
      const int padded = std::min(FittingStreams(longest), static_cast<int>(std::bit_ceil(group.size())));
      return AddTranscribed(
          {RoundUp(longest, StepsMultiple(longest)), Options().few_shapes ? padded : streams}, group);
    }
    const std::span<FrameRef> rows = BeginBatch({longest, streams}, StepsMultiple(longest));
    for (int s = 0; s < streams; ++s) {
      for (int t = 0; t < group[s].frames; ++t) rows[t * streams + s] = group[s].Frame(t);
      Retire(group[s]);
    }
    EndBatch();
  }

  std::vector<Utterance> pool_;
  std::int64_t pool_frames_ = 0;
};

}  // namespace

PlanView PlanView::TakeFront(std::size_t most) {
  const auto taken = batches.first(std::min(most, batches.size()));
  std::size_t taken_rows = 0, taken_utterances = 0;
  for (const Plan::Batch& batch : taken) {
    taken_rows += rows.empty() ? 0 : batch.shape.Rows();
    taken_utterances += utterances.empty() ? 0 : batch.shape.streams;
  }
  const PlanView front{taken, rows.first(taken_rows), utterances.first(taken_utterances)};
  *this = {batches.subspan(taken.size()), rows.subspan(taken_rows), utterances.subspan(taken_utterances)};
  return front;
}

std::int64_t PlanView::Frames() const {
  std::int64_t frames = 0;
  for (const Plan::Batch& batch : batches) frames += batch.num_frames;
  return frames;
}

std::unique_ptr<Batcher> Batcher::Create(const BatchOptions& options, Random random, Consumer consume) {
  if (options.batching == Batching::kFrames)
    return std::make_unique<FrameBatcher>(options, random, std::move(consume));
  if (options.batching == Batching::kChunks)
    return std::make_unique<ChunkBatcher>(options, random, std::move(consume));
  if (options.batching == Batching::kOnline)
    return std::make_unique<ChunkBatcher>(BatchOptions{.num_streams = 1, .chunk_steps = 1}, random,
                                          std::move(consume));
  return std::make_unique<UtteranceBatcher>(options, random, std::move(consume));
}

}  // namespace senone
