// One step of contrastive divergence for each batch. With v the data, h its hidden means, v1 the
// reconstruction from a sample of h, and h1 its hidden means, the gradient of W is the mean of h v' - h1 v1'.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "cumatrix/device.h"
#include "model/model.h"

namespace senone {

class RbmTrainer {
 public:
  struct Options {
    Precision precision = Precision::kFp32;
    float l2_penalty = 0;
    int minibatch_size = 100;  // Sums are divided by it, so a last, smaller batch takes a smaller step.
  };

  // `input_stage` is as a Trainer takes it.
  static std::unique_ptr<RbmTrainer> Create(Device& device, std::span<const Layer> input_stage,
                                            const Layer& rbm, const Options& options);
  virtual ~RbmTrainer() = default;

  virtual void SetRates(float learn_rate, float momentum) = 0;

  // The rate that was set, less a tenth for each time that the reconstruction has exploded since.
  virtual float LearnRate() = 0;

  // Queues the update. `random_key` decides the sample.
  virtual void Step(std::span<const FrameRef> frames, std::uint32_t random_key) = 0;

  // The squared error of the reconstructions since the last call.
  virtual LossTotals TakeTotals() = 0;

  virtual void Save(Layer& rbm) const = 0;
};

}  // namespace senone
