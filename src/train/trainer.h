// The step: gather, forward, loss, backward and update, for each batch of a plan.
#pragma once

#include <memory>
#include <span>

#include "base/random.h"
#include "cumatrix/device.h"
#include "model/model.h"
#include "nnet/loss.h"
#include "train/batcher.h"
#include "train/sgd.h"

namespace senone {

struct TrainerOptions {
  Precision precision = Precision::kFp32;
  Objective objective = Objective::kXent;
  SgdOptions sgd;
};

// How the batches of one pass over the data are treated.
struct PassSettings {
  bool training = true;  // Else no updates and no dropout.
  float learn_rate = 0;
  int seed = 0;  // With the epoch, it decides the shuffling and the dropout masks.
  int epoch = 0;
};

class Trainer {
 public:
  // `input_stage` is the end of the feature transform, which fits an InputStage. It takes the corpus's
  // features.
  static std::unique_ptr<Trainer> Create(Device& device, std::span<const Layer> input_stage,
                                         const Model& model, const TrainerOptions& options);
  virtual ~Trainer() = default;

  // As in Kaldi, momentum starts from zero in each pass.
  virtual void BeginPass(const PassSettings& settings) = 0;

  // Queues the plan's batches on the device, without waiting for them.
  virtual void Run(const Plan& plan) = 0;

  // Waits for the device. The totals are those since the last call.
  virtual LossTotals TakeTotals() = 0;

  // Both take a model of the shape that the trainer was made with.
  virtual void Save(Model& model) = 0;
  virtual void Load(const Model& model) = 0;
};

}  // namespace senone
