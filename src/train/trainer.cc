#include "train/trainer.h"

#include <vector>

#include "nnet/input_stage.h"
#include "nnet/network.h"

namespace senone {
namespace {

template <class T>
class TypedTrainer final : public Trainer {
 public:
  TypedTrainer(Device& device, std::span<const Layer> input_stage, const Model& model,
               const TrainerOptions& options)
      : device_(device),
        input_(device, input_stage.empty() ? model.InputDim() : input_stage.front().input_dim, input_stage),
        network_(device, LayersBelowLoss(model.layers, options.objective)),
        loss_(device, options.objective),
        sgd_(device, network_.Parameters(), options.sgd, advance_.current) {}

  void BeginPass(const PassSettings& settings) override {
    settings_ = settings;
    random_ = SeededRandom(settings.seed, RandomUse::kDropout, settings.epoch);
    if (settings.training) sgd_.ForgetMomentum();
  }

  void Run(const Plan& plan) override {
    const FrameRef* rows = rows_.Upload(plan.rows);
    std::vector<StepValues> steps;
    for (const Plan::Batch& batch : plan.batches) {
      steps.push_back({rows, settings_.learn_rate, batch.num_frames, batch.last_step,
                       static_cast<std::uint32_t>(random_())});
      rows += batch.shape.Rows();
    }
    next_step_.Upload(std::vector<const StepValues*>{steps_.Upload(steps)});
    for (const Plan::Batch& batch : plan.batches) {
      loss_.Reserve(batch.shape.Rows());
      device_.Replay(this, KeyOf(batch.shape), [&] { Step(batch.shape); });
    }
  }

  LossTotals TakeTotals() override { return loss_.Take(); }
  void Save(Model& model) override { network_.Save(model.layers); }
  void Load(const Model& model) override { network_.Load(model.layers); }

 private:
  std::uint64_t KeyOf(BatchShape shape) const {
    return std::uint64_t{1} * shape.steps << 33 | std::uint64_t{1} * shape.streams << 2 |
           (shape.continues ? 2 : 0) | (settings_.training ? 1 : 0);
  }

  void Step(BatchShape shape) {
    const Pass pass{shape, advance_.current, settings_.training};
    device_.Apply(1, 1, advance_);
    const MatrixView<const T> dy = loss_.Evaluate(pass, network_.Propagate(pass, input_.Gather(pass)));
    if (pass.training) network_.Backpropagate(pass, dy, sgd_);
    device_.Join();
  }

  Device& device_;
  DeviceMemory rows_{device_}, steps_{device_}, next_step_{device_}, current_step_{device_};
  AdvanceStep advance_{next_step_.Array<const StepValues*>(1), current_step_.Array<StepValues>(1)};
  InputStage<T> input_;
  Network<T> network_;
  Loss<T> loss_;
  Sgd<T> sgd_;
  PassSettings settings_;
  Random random_ = SeededRandom(0, RandomUse::kDropout);
};

}  // namespace

std::unique_ptr<Trainer> Trainer::Create(Device& device, std::span<const Layer> input_stage,
                                         const Model& model, const TrainerOptions& options) {
  if (options.precision == Precision::kBf16)
    return std::make_unique<TypedTrainer<Bf16>>(device, input_stage, model, options);
  return std::make_unique<TypedTrainer<float>>(device, input_stage, model, options);
}

}  // namespace senone
