#include "train/trainer.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "base/log.h"
#include "cumatrix/measuring_device.h"
#include "nnet/input_stage.h"
#include "nnet/network.h"
#include "train/block_filter.h"
#include "train/online_run.h"

namespace senone {
namespace {

constexpr const char* kStatePrefix = "state/";

std::string NameOf(const Parameter& parameter) { return StateName(parameter.LayerIndex(), parameter.Name()); }

// A checkpoint's checksum does not vouch for its shapes, which kernels rely on.
const HostMatrix& SavedTensor(const TrainerState& state, const std::string& name, int rows, int cols) {
  const auto saved = state.tensors.find(name);
  if (saved == state.tensors.end() || saved->second.rows != rows || saved->second.cols != cols)
    Fail("the checkpoint does not fit the model: it has no '{}' of {} x {}", name, rows, cols);
  return saved->second;
}

std::map<std::string, HostMatrix> OnHost(const NamedState& state) {
  std::map<std::string, HostMatrix> tensors;
  for (const auto& [name, matrix] : state) tensors[kStatePrefix + name] = matrix->ToHost();
  return tensors;
}

template <class T>
class TypedTrainer final : public Trainer {
 public:
  TypedTrainer(Device& device, std::span<const Layer> input_stage, const Model& model,
               const TrainerOptions& options, double bytes_per_row)
      : device_(device),
        bytes_per_row_(bytes_per_row),
        input_(device, input_stage.empty() ? model.InputDim() : input_stage.front().input_dim, input_stage),
        network_(device, model.layers, PlanLoss(model.layers, options.objective, options.tasks).softmaxes),
        loss_(device, PlanLoss(model.layers, options.objective, options.tasks)),
        optimizer_(device, network_.Parameters(), options.optimizer, advance_.current,
                   options.sharing.sync == Sync::kAllreduce ? options.sharing.link : nullptr),
        ranks_(*options.sharing.ranks),
        online_bptt_(options.online_bptt) {
    optimizer_.ListState(state_);
    if (options.sharing.sync == Sync::kBmuf && !optimizer_.Trained().empty()) {
      filter_.emplace(device, options.sharing, optimizer_.Trained(), optimizer_.AveragedBetweenBlocks(),
                      [this](const Parameter& parameter) { optimizer_.Constrain(parameter); });
      filter_->ListState(state_);
    }
    state_.insert(network_.Carried().begin(), network_.Carried().end());
    if constexpr (std::is_same_v<T, float>) {
      if (online_bptt_ && options.objective == Objective::kXent && options.tasks.empty() &&
          model.layers.back().Is("Softmax")) {
        online_stack_ = PlanOnlineStack(std::span(model.layers).first(model.layers.size() - 1), network_,
                                        optimizer_, *online_bptt_);
      }
    }
  }

  void BeginPass(const PassSettings& settings, const PassProgress& done) override {
    settings_ = settings;
    frames_ = filter_ ? done.own_frames : done.frames;
    if (filter_) updates_before_block_ = updates_;
    Random keys = SeededRandom(settings.seed, RandomUse::kDropout, settings.epoch);
    keys.discard(ranks_.Rank());
    dropout_key_ = static_cast<std::uint32_t>(keys());
    if (!settings.training || done.frames > 0) return;
    optimizer_.BeginPass();
    if (filter_) filter_->BeginPass();
  }

  void Run(PlanView plan) override {
    const FrameRef* rows = rows_.Upload(plan.rows);
    std::vector<StepValues> steps;
    for (const Plan::Batch& batch : plan.batches) {
      RequireRoomFor(batch.shape);
      const StepRates rates =
          settings_.rates_after ? settings_.rates_after(frames_) : StepRates{settings_.learn_rate};
      updates_ += settings_.training ? 1 : 0;
      steps.push_back({rows, rates.learn_rate, batch.num_frames, batch.last_step,
                       Hash(dropout_key_, static_cast<std::uint32_t>(frames_)), rates.dropout_rate,
                       static_cast<float>(updates_), static_cast<float>(updates_ - updates_before_block_)});
      schedules_dropout_ = rates.dropout_rate != StepValues::kOwnRate;
      rows += batch.shape.Rows();
      frames_ += batch.num_frames;
    }
    const StepValues* const first_step = steps_.Upload(steps);
    if (RunOnlineStack(first_step, static_cast<int>(steps.size()))) return;
    next_step_.Upload(std::vector{first_step});
    for (const Plan::Batch& batch : plan.batches) {
      loss_.Reserve(batch.shape.Rows());
      device_.Replay(this, KeyOf(batch.shape), [&] { Step(batch.shape); });
      if (settings_.training && optimizer_.SumsOverRanks()) {
        optimizer_.SumOverRanks();
        device_.Replay(&optimizer_, 0, [&] { optimizer_.ApplySums(); });
      }
    }
  }

  bool MergeBlock(float share) override {
    updates_before_block_ = updates_ = ranks_.Max(updates_);
    optimizer_.BeginBlock();
    return !filter_ || filter_->Merge(share);
  }

  void EndBlocks() override {
    if (filter_) filter_->EndPass();
  }

  LossTotals TakeTotals() override { return loss_.Take(); }
  std::vector<LossTotals> TakenByTask() const override { return loss_.TakenByTask(); }
  void Save(Model& model) override { network_.Save(model.layers); }

  TrainerState Snapshot() override {
    TrainerState state{OnHost(state_), updates_};
    std::erase_if(state.tensors, [](const auto& named) { return named.second.rows == 0; });
    for (const Parameter& parameter : network_.Parameters())
      state.tensors[NameOf(parameter)] = parameter.ToHost();
    return state;
  }

  std::map<std::string, HostMatrix> Carried() override { return OnHost(network_.Carried()); }

  void Restore(const TrainerState& state) override {
    updates_ = state.updates;
    for (Parameter& parameter : network_.Parameters())
      parameter.Load(SavedTensor(state, NameOf(parameter), parameter.Rows(), parameter.Cols()));
    for (const auto& [name, matrix] : state_) {
      const auto saved = state.tensors.find(kStatePrefix + name);
      if (saved == state.tensors.end()) {
        SetAll(device_, matrix->View(), 0);
      } else if (network_.Carried().contains(name)) {
        matrix->CopyFromHost(saved->second);  // It has a row for each stream of the last batch.
      } else {
        matrix->CopyFromHost(SavedTensor(state, saved->first, matrix->View().rows, matrix->View().cols));
      }
    }
  }

 private:
  std::uint64_t KeyOf(BatchShape shape) const {
    return std::uint64_t{1} * shape.steps << 33 | std::uint64_t{1} * shape.streams << 3 |
           (schedules_dropout_ ? 4 : 0) | (shape.continues ? 2 : 0) | (settings_.training ? 1 : 0);
  }

  void RequireRoomFor(BatchShape shape) {
    constexpr double kGigabyte = 1 << 30;
    if (shape.Rows() <= most_rows_) return;
    const double needed = bytes_per_row_ * shape.Rows();
    const double free =
        static_cast<double>(device_.MemoryBytes()) + (device_.IsGpu() ? bytes_per_row_ * most_rows_ : 0);
    if (needed > free) {
      Fail("a batch of {} would take about {:.1f} GB, but {} has {:.1f} GB for it; make the batches smaller",
           shape.steps == 1 ? fmt::format("{} frames", shape.streams)
                            : fmt::format("{} x {} frames", shape.streams, shape.steps),
           needed / kGigabyte, device_.IsGpu() ? device_.Name() : "this machine", free / kGigabyte);
    }
    most_rows_ = shape.Rows();
  }

  // All of a plan's one-frame batches at once, if the device can.
  bool RunOnlineStack(const StepValues* steps, int frames) {
    if constexpr (std::is_same_v<T, float>) {
      if (!online_stack_ || !settings_.training) return false;
      online_stack_->inputs = input_.Gather({{frames, 1}, steps, /*training=*/true});
      online_stack_->steps = steps;
      online_stack_->totals = loss_.TotalsOfOneRow();
      online_stack_->workspace = &online_workspace_;
      if (!device_.TrainOnline(*online_stack_)) online_stack_.reset();
    }
    return online_stack_.has_value();
  }

  void Step(BatchShape shape) {
    const Pass pass{shape, advance_.current, settings_.training, schedules_dropout_, online_bptt_};
    device_.Apply(1, 1, advance_);
    const MatrixView<const T> dy = loss_.Evaluate(pass, network_.Propagate(pass, input_.Gather(pass)));
    if (pass.training) {
      network_.Backpropagate(pass, dy, optimizer_);
      optimizer_.Finish();
    }
    device_.Join();
  }

  Device& device_;
  double bytes_per_row_;
  int most_rows_ = 0;
  DeviceMemory rows_{device_}, steps_{device_}, next_step_{device_}, current_step_{device_};
  AdvanceStep advance_{next_step_.Array<const StepValues*>(1), current_step_.Array<StepValues>(1)};
  InputStage<T> input_;
  Network<T> network_;
  Loss<T> loss_;
  Optimizer<T> optimizer_;
  Ranks& ranks_;
  std::optional<BlockFilter> filter_;
  NamedState state_;
  std::optional<int> online_bptt_;
  std::optional<OnlineStack> online_stack_;
  DeviceMemory online_workspace_{device_};
  PassSettings settings_;
  std::int64_t updates_ = 0, frames_ = 0;  // In all, and in this pass.
  std::int64_t updates_before_block_ = 0;
  std::uint32_t dropout_key_ = 0;
  bool schedules_dropout_ = false;
};

// It first measures what a row of a batch takes, by a dry run.
template <class T>
std::unique_ptr<Trainer> MakeTrainer(Device& device, std::span<const Layer> input_stage, const Model& model,
                                     const TrainerOptions& options) {
  constexpr BatchShape kSample{16, 16};
  MeasuringDevice meter;
  TrainerOptions in_batches = options;
  in_batches.online_bptt.reset();
  in_batches.sharing = {};
  TypedTrainer<T> dry(meter, input_stage, model, in_batches, 0);
  const std::size_t without_batch = meter.BytesInUse();
  dry.Run({std::vector{Plan::Batch{kSample, kSample.Rows(), 0}}, std::vector<FrameRef>(kSample.Rows())});
  return std::make_unique<TypedTrainer<T>>(
      device, input_stage, model, options,
      static_cast<double>(meter.BytesInUse() - without_batch) / kSample.Rows());
}

}  // namespace

TrainerState TrainerState::ParametersOnly() const {
  TrainerState parameters;
  std::ranges::copy_if(tensors, std::inserter(parameters.tensors, parameters.tensors.end()),
                       [](const auto& named) { return !named.first.starts_with(kStatePrefix); });
  return parameters;
}

bool TrainerState::IsFinite() const {
  return std::ranges::all_of(tensors, [](const auto& named) { return AllFinite(named.second.values); });
}

std::unique_ptr<Trainer> Trainer::Create(Device& device, std::span<const Layer> input_stage,
                                         const Model& model, const TrainerOptions& options) {
  if (options.precision == Precision::kBf16 && !options.online_bptt)
    return MakeTrainer<Bf16>(device, input_stage, model, options);
  return MakeTrainer<float>(device, input_stage, model, options);
}

}  // namespace senone
