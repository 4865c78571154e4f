#include "nnet/component.h"

#include "base/log.h"

namespace senone {

std::vector<TensorSpec> RequireEqualDims(const Layer& layer) {
  if (layer.input_dim != layer.output_dim) {
    Fail("it has {} inputs and {} outputs, but needs as many of each", layer.input_dim, layer.output_dim);
  }
  return {};
}

}  // namespace senone
