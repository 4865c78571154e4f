#pragma once

#include <cstdint>

#include "io/size_limits.h"
#include "model/model.h"

namespace senone {

// What is left of the limits on one model, nested networks included. The size of a file does not bound that
// of its model: a line of a prototype, or a <transpose>, stands for any number of values.
class ModelBudget {
 public:
  static constexpr int kMostComponents = 1 << 14;

  explicit ModelBudget(std::int64_t most_values = kMostArrayValues) : most_values_(most_values) {}

  // Checks a layer, and fails if it takes the model past a limit. It need not have its tensors yet. The
  // layers that are nested in it are charged on their own.
  void Charge(const Layer& layer);

 private:
  std::int64_t most_values_;
  std::int64_t components_ = 0, indices_ = 0, values_ = 0;
};

}  // namespace senone
