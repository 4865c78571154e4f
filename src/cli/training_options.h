// The options that all trainer programs share.
#pragma once

#include <string>

#include "cli/command_line.h"
#include "data/batcher.h"
#include "data/example_reader.h"
#include "train/trainer.h"

namespace senone {

constexpr Bounds kPositive{1, 1 << 30};
constexpr Bounds kNotNegative{0};
constexpr Bounds kMomentumBounds{0, 0.9999};

// The transform, and how features are joined with targets and weights.
void RegisterDataOptions(CommandLine& command_line, std::string& feature_transform, DataOptions& data);
void RegisterTargetFormat(CommandLine& command_line, DataOptions& data);

// RegisterDataOptions, and all the rest but the objective, the learning rate and the momentum, whose choices
// or defaults differ.
void RegisterTrainingOptions(CommandLine& command_line, std::string& feature_transform, DataOptions& data,
                             TrainerOptions& trainer);

void RegisterFrameOptions(CommandLine& command_line, BatchOptions& batching);
void RegisterStreamCount(CommandLine& command_line, BatchOptions& batching);
void RegisterChunkSteps(CommandLine& command_line, BatchOptions& batching);
void RegisterBatchFrames(CommandLine& command_line, BatchOptions& batching);

}  // namespace senone
