// The step: gather, forward, loss, backward and update, for each batch of a plan.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/random.h"
#include "cumatrix/device.h"
#include "data/batcher.h"
#include "model/model.h"
#include "nnet/graph_criterion.h"
#include "nnet/loss.h"
#include "nnet/utterance_stage.h"
#include "ranks/sharing.h"
#include "train/optimizer.h"

namespace senone {

// What training on transcripts needs besides the batches.
struct TranscriptTraining {
  GraphObjective objective;
  BandLayout bands;
};

struct TrainerOptions {
  Precision precision = Precision::kFp32;
  Objective objective = Objective::kXent;
  OptimizerOptions optimizer;
  // For Batching::kOnline, which is always in fp32: how many steps back each frame's error is unrolled.
  std::optional<int> online_bptt = {};
  std::vector<Task> tasks = {};  // If there are any, they stand in for the objective.
  Sharing sharing = {};
  std::shared_ptr<const TranscriptTraining> transcripts = {};  // If the objective takes them.
};

struct StepRates {
  float learn_rate;
  float dropout_rate = StepValues::kOwnRate;
};

// All that training has changed, on the host.
struct TrainerState {
  std::map<std::string, HostMatrix> tensors;  // The parameters, and under names with "state/", the rest.
  std::int64_t updates = 0;

  TrainerState ParametersOnly() const;
  bool IsFinite() const;
};

// How the batches of one pass over the data are treated.
struct PassSettings {
  bool training = true;  // Else no updates and no dropout.
  float learn_rate = 0;
  int seed = 0;  // With the epoch, it decides the shuffling and the dropout masks.
  int epoch = 0;
  // If given, it stands in for learn_rate, and is asked with the frames that come before each batch: those of
  // all ranks, or under Sync::kBmuf this one's.
  std::function<StepRates(std::int64_t frames)> rates_after = {};
};

// How far a pass has come.
struct PassProgress {
  std::int64_t frames = 0;      // Of all ranks.
  std::int64_t own_frames = 0;  // Of this one.
  int blocks = 0;               // Those that Sync::kBmuf has merged.
};

class Trainer {
 public:
  // `input_stage` is the end of the feature transform, which fits an InputStage. It takes the corpus's
  // features.
  static std::unique_ptr<Trainer> Create(Device& device, std::span<const Layer> input_stage,
                                         const Model& model, const TrainerOptions& options);
  virtual ~Trainer() = default;

  // A pass that was broken off goes on after the frames that it had done.
  virtual void BeginPass(const PassSettings& settings, const PassProgress& done = {}) = 0;

  // Queues the plan's batches on the device, without waiting for them. In training under Sync::kAllreduce,
  // all ranks run as many batches, and a batch's count of frames is the sum over the ranks.
  virtual void Run(PlanView plan) = 0;

  // Under Sync::kBmuf, and on all ranks together: see BlockFilter.
  virtual bool MergeBlock(float share) = 0;
  virtual void EndBlocks() = 0;

  // On all ranks together, after a pass. Each has kept running statistics of its own batches.
  virtual void AverageStatistics() = 0;

  // Waits for the device. The totals are those since the last call.
  virtual PassTotals TakeTotals() = 0;
  virtual std::vector<LossTotals> TakenByTask() const = 0;  // All that TakeTotals has given, unweighted.

  // Takes a model of the shape that the trainer was made with.
  virtual void Save(Model& model) = 0;

  virtual TrainerState Snapshot() = 0;
  virtual void Restore(const TrainerState& state) = 0;  // State that it lacks becomes zero.

  // The part of a snapshot that differs between ranks: what recurrences carry from one chunk to the next, and
  // running statistics.
  virtual std::map<std::string, HostMatrix> Carried() = 0;
};

}  // namespace senone
