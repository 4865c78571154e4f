// What a network is trained for, and how that fits its last layers.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "nnet/component.h"

namespace senone {

enum class Objective : std::uint8_t { kXent, kMse, kMmi, kCtc };

// Whether it sums over the paths of a transcript, and so needs no target for each frame.
constexpr bool TakesTranscripts(Objective objective) {
  return objective == Objective::kMmi || objective == Objective::kCtc;
}

// One run of a multitask network's outputs. A frame counts for the tasks in which it has a target.
struct Task {
  Objective objective;
  int dim;
  float weight = 1;
};

// From Kaldi's `multitask,xent,DIM,WEIGHT,mse,DIM,WEIGHT,...`, in which colons may stand for the commas.
std::vector<Task> ParseTasks(std::string_view text);

// Whether the last layer is one softmax over all outputs.
bool EndsInSoftmax(std::span<const Layer> layers);

// Cross-entropy, MMI and CTC do the final softmaxes themselves, and need them. They may be blocks of a
// BlockSoftmax, or end the networks of a ParallelComponent.
struct LossPlan {
  struct Part {
    Task task;
    std::vector<int> edges;  // Its first column, then where each softmax ends, or for mse where it ends.
  };

  std::vector<Part> parts;
  bool multitask = false;
  LayerSet softmaxes = {};  // For the network to leave out.
};

// If there are no `tasks`, all outputs have the one objective.
LossPlan PlanLoss(std::span<const Layer> layers, Objective objective, std::span<const Task> tasks = {});

}  // namespace senone
