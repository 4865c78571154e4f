#include "model/model_budget.h"

#include "base/log.h"

namespace senone {

void ModelBudget::Charge(const Layer& layer) {
  ++components_;
  indices_ += std::ssize(layer.indices);
  for (const TensorSpec& spec : CheckedTensorSpecs(layer)) values_ += std::int64_t{spec.Rows()} * spec.cols;
  if (components_ > kMostComponents) Fail("the model has more than {} components", kMostComponents);
  if (indices_ > kLongestSide) Fail("the model lists more than {} offsets, columns and sizes", kLongestSide);
  if (values_ > most_values_) Fail("the model's arrays have more than {} values in all", most_values_);
}

}  // namespace senone
