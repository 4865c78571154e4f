// What turns a network into a decoder's scores: its feature transform, and a logarithm and priors at its end.
#pragma once

#include <string>

#include "bundle/model_bundle.h"
#include "nnet/forwarder.h"

namespace senone {

struct Scorer {
  Model model;  // The transform and the network, which may have lost its softmax and so be empty.
  int input_dim;
  ScoreOptions score;
  std::size_t transform_layers = 0;  // How many of the first layers are the transform's.
};

struct ScoringOptions {
  std::string feature_transform;
  bool no_softmax = false;
  bool apply_log = false;
  bool log_likelihoods = false;
  std::string class_frame_counts;
  float prior_scale = 1;
  float prior_floor = 1e-10F;

  bool operator==(const ScoringOptions&) const = default;

  // A model file or a run's directory, with the transform and the counts that these options ask for.
  ModelBundle Read(const std::string& model_or_directory) const;

  // Takes what Read gave, whose network may have been edited since.
  Scorer ScorerFor(ModelBundle bundle) const;
};

}  // namespace senone
