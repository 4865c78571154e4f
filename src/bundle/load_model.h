// Checks on the models that a program's arguments name.
#pragma once

#include <string>

#include "model/model.h"

namespace senone {

// Fails if the model, read from `name`, has no components.
Model NonEmpty(Model model, const std::string& name);

// Fails unless the model, read from `name`, is one RBM.
void RequireRbm(const Model& model, const std::string& name);

}  // namespace senone
