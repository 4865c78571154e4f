// TNet's learning-rate conventions, in the terms of the engine.
#pragma once

#include <vector>

#include "model/model.h"
#include "train/optimizer.h"

namespace senone {

// With G the gradient's sum over a bunch of B frames, TNet takes V = G + m V, then subtracts lr (1 - m) V
// from W, and then multiplies W by 1 - lr wc B. If it divides by the frames, both terms in lr are divided by
// B.
struct TnetLearningRule {
  float learning_rate = 0.06F;
  float momentum = 0;
  float weight_cost = 0;
  float l1 = 0;
  bool divides_by_frames = false;
  std::vector<float> factors;  // If any are given, one for each trainable component.

  float EngineRate(int bunch_size) const;
  OptimizerOptions EngineOptions() const;

  // Multiplies the layers' coefficients by the factors.
  void ApplyFactors(Model& model) const;
};

std::vector<float> ParseRateFactors(std::string text);

}  // namespace senone
