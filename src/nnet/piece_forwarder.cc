// The layers are cut before every Splice, into stages that each queue their own input. A stage's Splice then
// finds its context in the queue, so no frame is computed twice and a recurrence sees each frame once.
#include "nnet/piece_forwarder.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "cumatrix/host_rows.h"
#include "nnet/network.h"
#include "nnet/row_scorer.h"

namespace senone {
namespace {

using HostRows = MatrixView<const float>;

// What all steps of a PieceForwarder are built from.
struct PiecePlan {
  Device& device;
  Precision precision;
  std::optional<LatencyControl> latency;
  SharedParameters& parameters;
  PieceState& start;

  std::size_t AddQueue(int first_to_score = 0) const {
    start.queues.push_back({.next = first_to_score});
    return start.queues.size() - 1;
  }
};

// Takes frames and gives as many, later. Its functions are as PieceForwarder has them.
class PieceStep {
 public:
  virtual ~PieceStep() = default;

  virtual void Push(PieceState& state, HostRows frames, const Forwarder::Receiver& receive) = 0;
  virtual void Finish(PieceState& state, const Forwarder::Receiver& receive) = 0;
  virtual std::int64_t Delay() const = 0;
};

bool HoldsSplice(const Layer& layer) {
  return std::ranges::any_of(AllLayers(std::span(&layer, 1)),
                             [](const Layer* each) { return each->Is("Splice"); });
}

bool RunsBackward(const Layer& layer) {
  return std::ranges::any_of(AllLayers(std::span(&layer, 1)),
                             [](const Layer* each) { return OwnContext(*each) == Context::kFuture; });
}

// A stage ends before the next Splice. It also ends after its last layer that runs backward, as those above
// have no use for the look-ahead's rows.
std::size_t CountForStage(std::span<const Layer> layers) {
  std::size_t count = CountForInputStage(layers), through_backward = 0;
  for (; count < layers.size() && !HoldsSplice(layers[count]); ++count) {
    if (RunsBackward(layers[count])) through_backward = count + 1;
  }
  return through_backward > 0 ? through_backward : count;
}

// Layers whose only Splice, if any, is in their input stage. The margins are its context, and get no outputs.
class PieceStage final : public PieceStep {
 public:
  PieceStage(const PiecePlan& plan, int input_dim, std::span<const Layer> layers, const ScoreOptions& score,
             Margins margins)
      : device_(plan.device),
        queue_(plan.AddQueue(margins.before)),
        margin_after_(margins.after),
        ahead_(margins.after),
        most_rows_(FramesInBatch(device_, input_dim, layers, /*recurrent=*/false)),
        latency_(std::ranges::any_of(layers, RunsBackward) ? plan.latency : std::nullopt),
        scorer_(RowScorer::Create(device_, plan.precision, input_dim, layers, score, &plan.parameters)),
        scores_(device_, score) {
    for (const Layer& layer : layers) {
      if (!layer.Is("Splice")) continue;
      back_ = std::max(back_, -std::ranges::min(layer.indices));
      ahead_ = std::max(ahead_, std::ranges::max(layer.indices));
    }
  }

  void Push(PieceState& state, HostRows frames, const Forwarder::Receiver& receive) override {
    PieceState::Queue& queue = state.queues[queue_];
    while (frames.rows > 0) {
      const int taken = std::min(frames.rows, most_rows_);
      AppendRows(frames.Rows(0, taken), queue.frames);
      frames = frames.Rows(taken, frames.rows - taken);
      const int end = queue.frames.rows - ahead_;
      while (end - queue.next >= FewestRows()) receive(ScoreNext(queue, end));
      const int spent = std::clamp(queue.next - back_, 0, queue.frames.rows);
      DropFirstRows(spent, queue.frames);
      queue.next -= spent;
    }
  }

  void Finish(PieceState& state, const Forwarder::Receiver& receive) override {
    PieceState::Queue& queue = state.queues[queue_];
    const int end = queue.frames.rows - margin_after_;
    while (queue.next < end) receive(ScoreNext(queue, end));
  }

  std::int64_t Delay() const override { return ahead_ + FewestRows() - 1; }
  bool FoundFinite() const { return scores_.FoundFinite(); }

 private:
  int FewestRows() const { return latency_ ? latency_->chunk + latency_->look_ahead : 1; }

  // One pass over some of the frames before `end`.
  HostRows ScoreNext(PieceState::Queue& queue, int end) {
    const int wanted = std::min(end - queue.next, latency_ ? latency_->chunk : most_rows_);
    const int steps = latency_ ? std::min(end - queue.next, FewestRows()) : wanted;
    const float* features = features_.Upload(queue.frames.values);
    RowsToScore rows{.shape = {steps, 1, /*continues=*/true}, .look_ahead = steps - wanted};
    for (int i = 0, t = queue.next; i < steps; ++i, ++t) {
      rows.frames.push_back({.features = features + std::ptrdiff_t{t} * queue.frames.cols,
                             .position = {t, queue.frames.rows - 1 - t}});
      if (i < wanted) rows.wanted.push_back(i);
    }
    LoadState(queue.carried);
    scorer_->Score(rows, scores_);
    queue.carried = SavedState();
    queue.next += wanted;
    return scores_.Await();
  }

  void LoadState(const std::vector<HostMatrix>& carried) {
    auto saved = carried.begin();
    for (const auto& [name, matrix] : scorer_->Carried()) {
      if (!carried.empty()) {
        matrix->CopyFromHost(*saved++);
      } else if (matrix->View()) {
        SetAll(device_, matrix->View(), 0);
      }
    }
  }

  std::vector<HostMatrix> SavedState() {
    device_.Join();  // The layers put their state by in a line of work of its own.
    std::vector<HostMatrix> carried;
    for (const auto& [name, matrix] : scorer_->Carried()) carried.push_back(matrix->ToHost());
    return carried;
  }

  Device& device_;
  std::size_t queue_;
  int margin_after_;
  int back_ = 1;  // At least 1, since a recurrence starts anew at a frame that has none before it.
  int ahead_, most_rows_;
  std::optional<LatencyControl> latency_;
  std::unique_ptr<RowScorer> scorer_;
  DeviceMemory features_{device_};
  ScoreBuffer scores_;
};

// Steps that each feed the next. The last one is a stage.
class PieceSequence : public PieceStep {
 public:
  PieceSequence(const PiecePlan& plan, int input_dim, std::span<const Layer> layers,
                const ScoreOptions& score = {}, Margins margins = {});

  void Push(PieceState& state, HostRows frames, const Forwarder::Receiver& receive) override {
    Into(0, state, receive)(frames);
  }

  void Finish(PieceState& state, const Forwarder::Receiver& receive) override {
    for (std::size_t i = 0; i < steps_.size(); ++i) steps_[i]->Finish(state, Into(i + 1, state, receive));
  }

  std::int64_t Delay() const override {
    std::int64_t delay = 0;
    for (const auto& step : steps_) delay += step->Delay();
    return delay;
  }

  bool FoundFinite() const { return static_cast<const PieceStage&>(*steps_.back()).FoundFinite(); }

 private:
  // What passes frames through step `first` and all after it.
  Forwarder::Receiver Into(std::size_t first, PieceState& state, const Forwarder::Receiver& receive) {
    if (first == steps_.size()) return std::cref(receive);
    return [=, this, &state, &receive](HostRows frames) {
      steps_[first]->Push(state, frames, Into(first + 1, state, receive));
    };
  }

  std::vector<std::unique_ptr<PieceStep>> steps_;
};

// A ParallelComponent that holds a Splice. Each network's outputs wait for those of the slowest.
class PieceBranches final : public PieceStep {
 public:
  PieceBranches(const PiecePlan& plan, const Layer& layer) : output_dim_(layer.output_dim) {
    int first_input = 0;
    for (const Model& network : layer.nested) {
      branches_.push_back(
          {{plan, network.InputDim(), network.layers}, plan.AddQueue(), first_input, network.InputDim()});
      first_input += network.InputDim();
    }
  }

  void Push(PieceState& state, HostRows frames, const Forwarder::Receiver& receive) override {
    for (Branch& branch : branches_)
      branch.steps.Push(state, frames.Cols(branch.first_input, branch.inputs), branch.Collector(state));
    HandOver(state, receive);
  }

  void Finish(PieceState& state, const Forwarder::Receiver& receive) override {
    for (Branch& branch : branches_) branch.steps.Finish(state, branch.Collector(state));
    HandOver(state, receive);
  }

  std::int64_t Delay() const override {
    std::int64_t delay = 0;
    for (const Branch& branch : branches_) delay = std::max(delay, branch.steps.Delay());
    return delay;
  }

 private:
  struct Branch {
    PieceSequence steps;
    std::size_t queue;
    int first_input, inputs;

    HostMatrix& Outputs(PieceState& state) const { return state.queues[queue].frames; }
    Forwarder::Receiver Collector(PieceState& state) const {
      return [&outputs = Outputs(state)](HostRows rows) { AppendRows(rows, outputs); };
    }
  };

  void HandOver(PieceState& state, const Forwarder::Receiver& receive) const {
    int rows = branches_.front().Outputs(state).rows;
    for (const Branch& branch : branches_) rows = std::min(rows, branch.Outputs(state).rows);
    if (rows == 0) return;
    HostMatrix joined = HostMatrix::Zeros(rows, output_dim_);
    int first_output = 0;
    for (const Branch& branch : branches_) {
      HostMatrix& outputs = branch.Outputs(state);
      for (int r = 0; r < rows; ++r) std::ranges::copy(outputs.Row(r), &joined(r, first_output));
      first_output += outputs.cols;
      DropFirstRows(rows, outputs);
    }
    receive(ViewOf(joined));
  }

  int output_dim_;
  std::vector<Branch> branches_;
};

PieceSequence::PieceSequence(const PiecePlan& plan, int input_dim, std::span<const Layer> layers,
                             const ScoreOptions& score, Margins margins) {
  while (true) {
    const auto own = layers.first(CountForStage(layers));
    layers = layers.subspan(own.size());
    const Layer* parallel =
        !layers.empty() && !layers[0].nested.empty() && HoldsSplice(layers[0]) ? layers.data() : nullptr;
    // The margins end below the first recurrent layer, or else at the top.
    const bool trims = layers.empty() || std::ranges::any_of(own, IsRecurrent) ||
                       (parallel != nullptr && IsRecurrent(*parallel));
    steps_.push_back(std::make_unique<PieceStage>(plan, input_dim, own,
                                                  layers.empty() ? score : ScoreOptions{},
                                                  trims ? std::exchange(margins, {}) : Margins{}));
    if (layers.empty()) return;
    input_dim = layers[0].input_dim;
    if (parallel == nullptr) continue;
    steps_.push_back(std::make_unique<PieceBranches>(plan, *parallel));
    input_dim = parallel->output_dim;
    layers = layers.subspan(1);
  }
}

std::optional<std::string> ObstacleIn(const Layer& layer, const std::optional<LatencyControl>& latency) {
  // A MultiBasisComponent leaves out the bases that are little used over the utterance.
  if ((OwnContext(layer) >= Context::kWholeUtterance && !layer.Is("Splice")) ||
      layer.Is("MultiBasisComponent"))
    return " needs the whole utterance";
  if (OwnContext(layer) == Context::kFuture && !latency) return " runs backward in time";
  for (std::size_t i = 0; i < layer.nested.size(); ++i) {
    if (const auto inside = ObstacleToPieces(layer.nested[i].layers, latency))
      return fmt::format(": {}: {}", DescribeNested(i), *inside);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> ObstacleToPieces(std::span<const Layer> layers,
                                            const std::optional<LatencyControl>& latency) {
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (const auto obstacle = ObstacleIn(layers[i], latency))
      return DescribeLayer(i, layers[i].type->name) + *obstacle;
  }
  return std::nullopt;
}

class PieceForwarder::Pipeline final : public PieceSequence {
  using PieceSequence::PieceSequence;
};

PieceForwarder::PieceForwarder(Device& device, Precision precision, int input_dim,
                               std::span<const Layer> layers, const PieceOptions& options,
                               SharedParameters& parameters)
    : margins_(options.margins), batch_frames_(FramesInBatch(device, input_dim, layers, /*recurrent=*/true)) {
  if (const auto obstacle = ObstacleToPieces(layers, options.latency)) throw Error(*obstacle);
  pipeline_ = std::make_unique<Pipeline>(PiecePlan{device, precision, options.latency, parameters, start_},
                                         input_dim, layers, options.score, options.margins);
}

PieceForwarder::~PieceForwarder() = default;

void PieceForwarder::Push(PieceState& state, MatrixView<const float> frames, const Receiver& receive) {
  pipeline_->Push(state, frames, receive);
}

void PieceForwarder::Finish(PieceState& state, const Receiver& receive) {
  pipeline_->Finish(state, receive);
  state = start_;
}

bool PieceForwarder::FoundFinite() const { return pipeline_->FoundFinite(); }
std::int64_t PieceForwarder::Delay() const { return pipeline_->Delay(); }

}  // namespace senone
