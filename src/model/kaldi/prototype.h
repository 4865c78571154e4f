// Kaldi's prototypes: a line `<Type> <InputDim> i <OutputDim> o <Setting> value ...` for each component.
#pragma once

#include "io/input.h"
#include "model/model.h"
#include "model/model_budget.h"

namespace senone {

struct PrototypeOptions {
  int seed = 0;
  bool may_run_commands = false;
  ModelBudget budget = ModelBudget();
};

// A model with fresh parameters. A prototype may name other files and commands; a model never does.
Model ReadPrototype(Input& input, const Catalog& catalog, const PrototypeOptions& options);

}  // namespace senone
