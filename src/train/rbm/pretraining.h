// The whole job of rbm-train-cd1-frmshuff: passes over a table of features, with Kaldi's schedule and log
// lines.
#pragma once

#include <string>

#include "cumatrix/device.h"
#include "data/batcher.h"
#include "model/model.h"

namespace senone {

// The momentum m rises in equal steps, and the rate is learn_rate * (1 - m).
struct RbmSchedule {
  float learn_rate = 0.4F;
  float first_momentum = 0.5F, last_momentum = 0.9F;
  int steps = 40;
  int frames_per_step = 500000;
  bool full_momentum_at_once = true;  // Then m sets only the rate, after the first minibatch.
};

struct PretrainingOptions {
  std::string features;
  std::string model_out;
  RbmSchedule schedule;
  BatchOptions batching{.minibatch_size = 100};
  float l2_penalty = 0.0002F;
  int passes = 1;
  int seed = 777;
  int longest_utterance = 6000;
  int report_frames = 1800000;
  bool binary = false;
};

// `rbm` has one component. The transform is empty, or gives what it takes.
void Pretrain(Device& device, Precision precision, const Model& transform, Model rbm,
              const PretrainingOptions& options);

}  // namespace senone
