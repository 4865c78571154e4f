// Reads and checks the models that a program's arguments name.
#pragma once

#include <string>

#include "model/model.h"

namespace senone {

// Fails if the model, read from `name`, has no components.
Model NonEmpty(Model model, const std::string& name);

// Fails unless the model is one RBM.
Model ReadRbm(const std::string& name);

// The --feature-transform of a model; empty if `name` is. Fails unless it gives what the model takes.
Model ReadFeatureTransform(const std::string& name, const Model& model, const std::string& model_name);

}  // namespace senone
