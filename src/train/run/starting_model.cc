#include "train/run/starting_model.h"

#include "base/log.h"
#include "bundle/run_files.h"
#include "io/input_files.h"
#include "model/model_edits.h"
#include "model/model_file.h"
#include "nnet/registry.h"
#include "train/run/checkpoint.h"

namespace senone {

ModelBundle LoadWithTrainingOptions(const std::string& model_or_directory, const BundleRequest& request) {
  ModelBundle model = ModelBundle::Load(model_or_directory, request);
  if (model.run && model.training_options.empty() && HasFile(*model.run, kCheckpoint)) {
    Input input(FileIn(*model.run, kCheckpoint));
    model.training_options = WithContext(input.Name(), [&] { return ReadCheckpoint(input).identity; });
  }
  return model;
}

ModelBundle ReadStartingModel(const std::string& model_or_directory, const StartOptions& options, int seed) {
  ModelBundle model;
  if (!options.architecture) {
    model = LoadWithTrainingOptions(model_or_directory, {.feature_transform = options.transform_name,
                                                         .wants_run_counts = !options.new_output_layer,
                                                         .prototype_seed = seed});
  } else if (!options.transform_name.empty()) {
    model.transform = ReadModel(options.transform_name, Components());
  }
  // By final.feature_transform, which is the same model.
  InputFiles::AllowReplacing(options.transform_name);
  return model;
}

void FitStartingModel(ModelBundle& model, const StartOptions& options, const HostMatrix& moments,
                      int num_outputs, Objective objective, int seed) {
  if (options.architecture) {
    if (model.transform.layers.empty()) model.transform = StandardTransform(options.sizes, moments);
    model.network = StandardModel(options.sizes, model.transform.OutputDim(), num_outputs, objective, seed);
  } else if (options.new_output_layer) {
    const int inputs = RemoveOutputLayer(model.network);
    model.network =
        Joined(std::move(model.network), StandardOutputLayer(inputs, num_outputs, objective, seed));
    Log("The new output layer takes {} values and gives {}", inputs, num_outputs);
  }
}

bool BeganWithoutInheriting(const std::filesystem::path& directory) {
  if (!HasFile(directory, kCheckpoint)) return false;
  const std::string name = FileIn(directory, kCheckpoint);
  InputFiles::AllowReplacing(name);
  return !ReadCheckpoint(name).identity.contains("--freeze");
}

}  // namespace senone
