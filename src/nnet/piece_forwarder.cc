// The layers are cut before every Splice, into stages that each queue their own input. A stage's Splice then
// finds its context in the queue, so no frame is computed twice and a recurrence sees each frame once.
#include "nnet/piece_forwarder.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/log.h"
#include "cumatrix/host_rows.h"
#include "nnet/network.h"
#include "nnet/row_scorer.h"
#include "nnet/trimming_forwarder.h"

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

  // For the layers above a stride, as the user's figures count the network's input frames.
  std::optional<LatencyControl> LatencyAbove(int stride) const {
    return latency.transform([&](LatencyControl own) {
      return LatencyControl{CeilDiv(own.chunk, stride), own.look_ahead / stride};
    });
  }

  std::size_t AddQueue(int first_to_score = 0) const {
    start.queues.push_back({.next = first_to_score});
    return start.queues.size() - 1;
  }
};

// Takes frames and gives one for each stride of them, later. Its functions are as PieceForwarder has them.
class PieceStep {
 public:
  virtual ~PieceStep() = default;

  virtual void Push(PieceState& state, HostRows frames, const Forwarder::Receiver& receive) = 0;
  virtual void Finish(PieceState& state, const Forwarder::Receiver& receive) = 0;
  virtual std::int64_t Delay() const = 0;
  virtual int Stride() const { return 1; }
};

bool HoldsSplice(const Layer& layer) {
  return std::ranges::any_of(AllLayers(std::span(&layer, 1)),
                             [](const Layer* each) { return each->type->splices; });
}

bool RunsBackward(const Layer& layer) { return TimingOf(layer).runs_backward; }

// A stage ends before the next Splice. It also ends after its last layer that runs backward, as those above
// have no use for the look-ahead's rows.
std::size_t CountForStage(std::span<const Layer> layers) {
  std::size_t count = CountForInputStage(layers, /*rows_are_strided=*/true), through_backward = 0;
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
        timing_(TimingOf(layers)),
        back_(std::max(static_cast<int>(timing_.left), 1)),
        ahead_(std::max(static_cast<int>(timing_.right), margins.after)),
        most_rows_(FramesInBatch(device_, input_dim, layers, /*recurrent=*/false)),
        latency_(timing_.runs_backward ? plan.LatencyAbove(timing_.stride) : std::nullopt),
        scorer_(RowScorer::Create(device_, plan.precision, input_dim, layers, score, &plan.parameters,
                                  /*rows_are_strided=*/true)),
        scores_(device_, score) {}

  void Push(PieceState& state, HostRows frames, const Forwarder::Receiver& receive) override {
    PieceState::Queue& queue = state.queues[queue_];
    while (frames.rows > 0) {
      const int taken = std::min(frames.rows, most_rows_);
      AppendRows(frames.Rows(0, taken), queue.frames);
      frames = frames.Rows(taken, frames.rows - taken);
      const int end = queue.frames.rows - ahead_;
      while (RowsBefore(end, queue) >= FewestRows()) receive(ScoreNext(queue, end));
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

  std::int64_t Delay() const override { return ahead_ + std::int64_t{FewestRows() - 1} * Stride(); }
  int Stride() const override { return timing_.stride; }
  bool FoundFinite() const { return scores_.FoundFinite(); }

 private:
  int FewestRows() const { return latency_ ? latency_->chunk + latency_->look_ahead : 1; }

  int RowsBefore(int end, const PieceState::Queue& queue) const {
    return CeilDiv(std::max(end - queue.next, 0), Stride());
  }

  // One pass over some of the frames before `end`.
  HostRows ScoreNext(PieceState::Queue& queue, int end) {
    const int wanted = std::min(RowsBefore(end, queue), latency_ ? latency_->chunk : most_rows_);
    const int steps = latency_ ? std::min(RowsBefore(end, queue), FewestRows()) : wanted;
    const float* features = features_.Upload(queue.frames.values);
    RowsToScore rows{.shape = {steps, 1, /*continues=*/true}, .look_ahead = steps - wanted};
    for (int i = 0, t = queue.next; i < steps; ++i, t += Stride()) {
      rows.frames.push_back({.features = features + std::ptrdiff_t{t} * queue.frames.cols,
                             .position = {t, queue.frames.rows - 1 - t}});
      if (i < wanted) rows.wanted.push_back(i);
    }
    LoadState(queue.carried);
    scorer_->Score(rows, scores_);
    queue.carried = SavedState();
    queue.next += wanted * Stride();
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
  Timing timing_;
  int back_;  // At least 1, since a recurrence starts anew at a frame that has none before it.
  int ahead_, most_rows_;
  std::optional<LatencyControl> latency_;
  std::unique_ptr<RowScorer> scorer_;
  DeviceMemory features_{device_};
  ScoreBuffer scores_;
};

// Steps that each feed the next. The last one is a stage.
class PieceSequence : public PieceStep {
 public:
  PieceSequence(PiecePlan plan, int input_dim, std::span<const Layer> layers, const ScoreOptions& score = {},
                Margins margins = {});

  void Push(PieceState& state, HostRows frames, const Forwarder::Receiver& receive) override {
    Into(0, state, receive)(frames);
  }

  void Finish(PieceState& state, const Forwarder::Receiver& receive) override {
    for (std::size_t i = 0; i < steps_.size(); ++i) steps_[i]->Finish(state, Into(i + 1, state, receive));
  }

  std::int64_t Delay() const override {
    std::int64_t delay = 0;
    for (const auto& step : steps_ | std::views::reverse) delay = delay * step->Stride() + step->Delay();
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

// A Bypass that holds a Splice. The inputs wait for the nested network's outputs.
class PieceBypass final : public PieceStep {
 public:
  PieceBypass(const PiecePlan& plan, const Layer& layer)
      : nested_(plan, layer.input_dim, layer.nested[0].layers),
        queue_(plan.AddQueue()),
        scale_(layer.Setting("Scale")) {}

  void Push(PieceState& state, HostRows frames, const Forwarder::Receiver& receive) override {
    AppendRows(frames, state.queues[queue_].frames);
    nested_.Push(state, frames, Adder(state, receive));
  }

  void Finish(PieceState& state, const Forwarder::Receiver& receive) override {
    nested_.Finish(state, Adder(state, receive));
  }
  std::int64_t Delay() const override { return nested_.Delay(); }

 private:
  Forwarder::Receiver Adder(PieceState& state, const Forwarder::Receiver& receive) const {
    return [this, &inputs = state.queues[queue_].frames, &receive](HostRows outputs) {
      for (int r = 0; r < outputs.rows; ++r) {
        std::ranges::transform(inputs.Row(r), std::span(&outputs(r, 0), outputs.cols), inputs.Row(r).begin(),
                               [scale = scale_](float x, float y) { return y + scale * x; });
      }
      receive(ViewOf(inputs).Rows(0, outputs.rows));
      DropFirstRows(outputs.rows, inputs);
    };
  }

  PieceSequence nested_;
  std::size_t queue_;
  float scale_;
};

PieceSequence::PieceSequence(PiecePlan plan, int input_dim, std::span<const Layer> layers,
                             const ScoreOptions& score, Margins margins) {
  while (true) {
    const auto own = layers.first(CountForStage(layers));
    layers = layers.subspan(own.size());
    const Layer* nesting =
        !layers.empty() && !layers[0].nested.empty() && HoldsSplice(layers[0]) ? layers.data() : nullptr;
    // The margins end below the first recurrent layer, or else at the top.
    const bool trims =
        layers.empty() || TimingOf(own).recurrent || (nesting != nullptr && TimingOf(*nesting).recurrent);
    if (!own.empty() || trims) {
      steps_.push_back(std::make_unique<PieceStage>(plan, input_dim, own,
                                                    layers.empty() ? score : ScoreOptions{},
                                                    trims ? std::exchange(margins, {}) : Margins{}));
    }
    if (layers.empty()) return;
    plan.latency = plan.LatencyAbove(TimingOf(own).stride);
    input_dim = layers[0].input_dim;
    if (nesting == nullptr) continue;
    if (nesting->Is("Bypass")) {
      steps_.push_back(std::make_unique<PieceBypass>(plan, *nesting));
    } else {
      steps_.push_back(std::make_unique<PieceBranches>(plan, *nesting));
    }
    input_dim = nesting->output_dim;
    layers = layers.subspan(1);
  }
}

std::optional<std::string> ObstacleIn(const Layer& layer, const std::optional<LatencyControl>& latency) {
  // A MultiBasisComponent leaves out the bases that are little used over the utterance.
  const Timing timing = OwnTiming(layer);
  if (timing.whole_utterance || timing.one_output || layer.Is("MultiBasisComponent"))
    return " needs the whole utterance";
  if (timing.runs_backward && !latency) return " runs backward in time";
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
    : margins_(options.margins),
      stride_(TimingOf(layers).stride),
      batch_frames_(FramesInBatch(device, input_dim, layers, /*recurrent=*/true)) {
  if (const auto obstacle = ObstacleToPieces(layers, options.latency)) throw Error(*obstacle);
  if (margins_.Total() > 0) RequireNoStride(layers);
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
