// The model that a run starts from: a standard one, or a given one that is fitted to new targets.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "bundle/model_bundle.h"
#include "train/run/architecture.h"

namespace senone {

struct StartOptions {
  std::optional<Architecture> architecture;  // Else a model is given.
  ArchitectureOptions sizes;
  std::string transform_name;
  bool new_output_layer = false;

  bool TakesOutputsFromData() const { return architecture || new_output_layer; }
};

// ModelBundle::Load, with a run's options from its checkpoint if it has no file of them.
ModelBundle LoadWithTrainingOptions(const std::string& model_or_directory, const BundleRequest& request);

// What is known before the data has been read. For a standard network that is at most the transform.
ModelBundle ReadStartingModel(const std::string& model_or_directory, const StartOptions& options, int seed);

// Makes the parts that depend on the data: a standard network and its transform, or a new output layer.
// `moments` are the training features'.
void FitStartingModel(ModelBundle& model, const StartOptions& options, const HostMatrix& moments,
                      int num_outputs, Objective objective, int seed);

// Whether the directory has the checkpoint of a run that release 0.1.0 began. Such a run took no defaults
// from the run that its model came from, and must go on without them.
bool BeganWithoutInheriting(const std::filesystem::path& directory);

}  // namespace senone
