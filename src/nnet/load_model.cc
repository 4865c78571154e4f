#include "nnet/load_model.h"

#include "base/log.h"
#include "model/model_file.h"
#include "nnet/components/rbm.h"
#include "nnet/registry.h"

namespace senone {

Model NonEmpty(Model model, const std::string& name) {
  if (model.layers.empty()) Fail("{}: the model has no components", name);
  return model;
}

Model ReadRbm(const std::string& name) {
  Model model = ReadModel(name, Components());
  if (model.layers.size() != 1 || !IsRbm(model.layers[0])) Fail("{}: the model must be one <Rbm>", name);
  return model;
}

Model ReadFeatureTransform(const std::string& name, const Model& model, const std::string& model_name) {
  Model transform = name.empty() ? Model{} : ReadModel(name, Components());
  if (!transform.layers.empty() && !model.layers.empty() && transform.OutputDim() != model.InputDim()) {
    Fail("the feature transform {} gives {} values a frame, but the model {} takes {}", name,
         transform.OutputDim(), model_name, model.InputDim());
  }
  return transform;
}

}  // namespace senone
