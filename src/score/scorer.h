// What turns a network into a decoder's scores: its feature transform, and a logarithm and priors at its end.
#pragma once

#include <string>

#include "model/model.h"
#include "nnet/forwarder.h"

namespace senone {

struct Scorer {
  Model model;  // The transform and the network, which may have lost its softmax and so be empty.
  int input_dim;
  ScoreOptions score;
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

  // Returns the model's name. A directory of nnet-train's also supplies the files that no option has named.
  std::string Resolve(const std::string& model_or_directory);

  // Reads the transform and the counts. It follows Resolve.
  Scorer ScorerFor(Model network, const std::string& network_name) const;
};

}  // namespace senone
