// The options of nnet-train, and the defaults that depend on other options or on the network.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cli/command_line.h"
#include "cli/transcript_options.h"
#include "train/run/starting_model.h"
#include "train/run/training_run.h"

namespace senone {

struct RunOptions {
  StartOptions start;
  int num_outputs = 0;
  std::string memory_limit;
  TrainingDataOptions data{.tables = {.target_format = TargetFormat::kAlignment}};
  TranscriptOptions transcripts;
  TrainerOptions trainer;
  TrainingRunOptions run{.batching = {.randomizer_size = 1 << 18}};

  void Register(CommandLine& command_line);

  // After parsing: fails on options that contradict each other.
  void Check(const std::string& model_argument);

  // Once trainer.sharing is known: fails on what several ranks cannot do.
  void CheckSharing(const std::string& model_argument) const;

  // The model comes from a run that had those options, which may be unknown. Its objective and optimiser
  // become the defaults, with a learning rate that suits a trained model.
  void Inherit(std::map<std::string, std::string> earlier);

  // After any Inherit: fails on options of the other optimiser.
  void ChooseOptimizer();

  bool HasTranscripts() const { return data.tables.target_format == TargetFormat::kText; }
  bool IsOnline() const { return batching_ == Batching::kOnline; }

  // In bytes, for one rank. By default half of its part of the host's memory or of the device's, whichever is
  // less.
  std::int64_t MemoryLimit(const Device& device, Ranks& ranks) const;

  // Fills in what was not given.
  void FitTo(const Model& model, std::int64_t training_frames);

 private:
  static constexpr int kAllButOutputLayer = -1;

  bool HasOptionsOfSgd() const;
  float DefaultLearnRate(bool on_frames) const;
  int FrozenLayers(const Model& model) const;

  int freeze_ = 0;
  std::optional<Objective> objective_;
  std::optional<OptimizerKind> earlier_optimizer_;
  std::optional<float> earlier_learn_rate_;
  std::optional<int> bptt_, stride_, num_streams_, batch_frames_;
  std::optional<Batching> batching_;
  std::optional<OptimizerKind> optimizer_;
  std::optional<ScheduleKind> schedule_;
  std::optional<float> learn_rate_, momentum_, weight_decay_, clip_norm_, warmup_epochs_, halving_factor_,
      end_halving_gain_;
};

}  // namespace senone
