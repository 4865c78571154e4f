#include "bundle/load_model.h"

#include "base/log.h"
#include "nnet/components/rbm.h"

namespace senone {

Model NonEmpty(Model model, const std::string& name) {
  if (model.layers.empty()) Fail("{}: the model has no components", name);
  return model;
}

void RequireRbm(const Model& model, const std::string& name) {
  if (model.layers.size() != 1 || !IsRbm(model.layers[0])) Fail("{}: the model must be one <Rbm>", name);
}

}  // namespace senone
