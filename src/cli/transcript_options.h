// The options of nnet-train for training on transcripts, and the defaults that follow from the data.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/command_line.h"
#include "data/spoken_corpus.h"
#include "train/run/starting_model.h"
#include "train/run/training_run.h"

namespace senone {

struct TranscriptOptions {
  std::string lexicon, utt2spk, noise;
  std::string augment;
  std::optional<int> copies, sample_rate;

  void Register(CommandLine& command_line);

  // For a run on frame targets.
  void RefuseAny() const;

  // Reads the transcripts, and completes `data` and `model` with what goes with them: the front end if the
  // features are audio, the lexicon and the units. A model whose units change needs a new output layer.
  std::shared_ptr<SpokenCorpus> Open(Objective objective, TrainingDataOptions& data, ModelBundle& model,
                                     StartOptions& start) const;

  // How much to train, and in what batches, for a training set of that many frames.
  void FitRun(std::int64_t frames, std::optional<int> given_batch_frames, TrainingRunOptions& run) const;
};

// Kaldi's scripts would give a text file as ark:text or ark,t:text.
std::string TextFileOf(const std::string& argument);

}  // namespace senone
