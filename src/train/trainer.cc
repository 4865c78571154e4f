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
        transcripts_(options.transcripts),
        stride_(TimingOf(model.layers).stride),
        optimizer_(device, network_.Parameters(), options.optimizer, advance_.current,
                   options.sharing.sync == Sync::kAllreduce ? options.sharing.link : nullptr),
        ranks_(*options.sharing.ranks),
        online_bptt_(options.online_bptt) {
    if (transcripts_) {
      distortion_.emplace(device, transcripts_->bands);
      criterion_ = MakeGraphCriterion<T>(device, transcripts_->objective);
    } else {
      criterion_ =
          std::make_unique<Loss<T>>(device, PlanLoss(model.layers, options.objective, options.tasks));
    }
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
    const UtteranceRef* utterances = transcripts_ ? utterances_.Upload(plan.utterances) : nullptr;
    std::vector<StepValues> steps;
    for (const Plan::Batch& batch : plan.batches) {
      RequireRoomFor(batch.shape);
      const StepRates rates =
          settings_.rates_after ? settings_.rates_after(frames_) : StepRates{settings_.learn_rate};
      updates_ += settings_.training ? 1 : 0;
      steps.push_back({rows, rates.learn_rate, batch.num_frames, batch.last_step,
                       Hash(dropout_key_, static_cast<std::uint32_t>(frames_)), rates.dropout_rate,
                       static_cast<float>(updates_), static_cast<float>(updates_ - updates_before_block_),
                       utterances});
      schedules_dropout_ = rates.dropout_rate != StepValues::kOwnRate;
      if (transcripts_) {
        utterances += batch.shape.streams;
      } else {
        rows += batch.shape.Rows();
      }
      frames_ += batch.num_frames;
    }
    const StepValues* const first_step = steps_.Upload(steps);
    if (RunOnlineStack(first_step, static_cast<int>(steps.size()))) return;
    next_step_.Upload(std::vector{first_step});
    while (!plan.batches.empty()) {
      const PlanView one = plan.TakeFront(1);
      const BatchShape shape = one.batches[0].shape;
      const int variant = criterion_->Reserve(shape.Strided(stride_), one.utterances);
      device_.Replay(this, KeyOf(shape, variant), [&] { Step(shape); });
      if (!settings_.training) criterion_->Review(shape.Strided(stride_), one.utterances);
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

  void AverageStatistics() override {
    for (Parameter& parameter : network_.Parameters()) {
      if (!parameter.Rule().is_statistic || ranks_.Count() == 1) continue;
      HostMatrix mean = parameter.ToHost();
      const std::vector<double> sums =
          ranks_.SumLists(std::vector<double>(mean.values.begin(), mean.values.end()));
      std::ranges::transform(sums, mean.values.begin(), [&](double sum) { return sum / ranks_.Count(); });
      parameter.Load(mean);
    }
  }

  PassTotals TakeTotals() override { return criterion_->Take(); }
  std::vector<LossTotals> TakenByTask() const override { return criterion_->TakenByTask(); }
  void Save(Model& model) override { network_.Save(model.layers); }

  TrainerState Snapshot() override {
    TrainerState state{OnHost(state_), updates_};
    std::erase_if(state.tensors, [](const auto& named) { return named.second.rows == 0; });
    for (const Parameter& parameter : network_.Parameters())
      state.tensors[NameOf(parameter)] = parameter.ToHost();
    return state;
  }

  std::map<std::string, HostMatrix> Carried() override {
    std::map<std::string, HostMatrix> own = OnHost(network_.Carried());
    for (const Parameter& parameter : network_.Parameters()) {
      if (parameter.Rule().is_statistic) own[NameOf(parameter)] = parameter.ToHost();
    }
    return own;
  }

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
  std::uint64_t KeyOf(BatchShape shape, int variant) const {
    return std::uint64_t{1} * shape.steps << 34 | std::uint64_t{1} * shape.streams << 11 | variant << 3 |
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
      online_stack_->totals = dynamic_cast<Loss<T>&>(*criterion_).TotalsOfOneRow();
      online_stack_->workspace = &online_workspace_;
      if (!device_.TrainOnline(*online_stack_)) online_stack_.reset();
    }
    return online_stack_.has_value();
  }

  void Step(BatchShape shape) {
    Pass pass{shape, advance_.current, settings_.training, schedules_dropout_, online_bptt_};
    device_.Apply(1, 1, advance_);
    if (distortion_) pass = distortion_->Distort(pass);
    const auto outputs = network_.Propagate(pass, input_.Gather(pass));
    const MatrixView<const T> dy = criterion_->Evaluate(outputs.pass, outputs.values);
    if (pass.training) {
      network_.Backpropagate(pass, dy, optimizer_);
      optimizer_.Finish();
    }
    device_.Join();
  }

  Device& device_;
  double bytes_per_row_;
  int most_rows_ = 0;
  DeviceMemory rows_{device_}, utterances_{device_}, steps_{device_}, next_step_{device_},
      current_step_{device_};
  AdvanceStep advance_{next_step_.Array<const StepValues*>(1), current_step_.Array<StepValues>(1)};
  InputStage<T> input_;
  Network<T> network_;
  std::shared_ptr<const TranscriptTraining> transcripts_;
  int stride_;
  std::optional<UtteranceStage> distortion_;
  std::unique_ptr<Criterion<T>> criterion_;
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
  const BatchShape sample{16 * TimingOf(model.layers).stride, 16};
  MeasuringDevice meter;
  TrainerOptions in_batches = options;
  in_batches.online_bptt.reset();
  in_batches.sharing = {};
  TypedTrainer<T> dry(meter, input_stage, model, in_batches, 0);
  const std::size_t without_batch = meter.BytesInUse();
  dry.Run({std::vector{Plan::Batch{sample, sample.Rows(), 0}}, std::vector<FrameRef>(sample.Rows()),
           std::vector<UtteranceRef>(sample.streams)});
  return std::make_unique<TypedTrainer<T>>(
      device, input_stage, model, options,
      static_cast<double>(meter.BytesInUse() - without_batch) / sample.Rows());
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
