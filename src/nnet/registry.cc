#include "nnet/registry.h"

#include <vector>

#include "nnet/component.h"

namespace senone {

// Each file under components/ defines one of these.
std::vector<ComponentType> ActivationTypes(), AffineTypes(), CuRecurrentTypes(), DropoutTypes(),
    LayerNormTypes(), LstmTypes(), ParametricReluTypes(), ShiftAndScaleTypes(), SoftmaxTypes(), SpliceTypes();

const Catalog& Components() {
  static const std::vector<std::vector<ComponentType>> kFamilies = {
      ActivationTypes(), AffineTypes(),         CuRecurrentTypes(),   DropoutTypes(), LayerNormTypes(),
      LstmTypes(),       ParametricReluTypes(), ShiftAndScaleTypes(), SoftmaxTypes(), SpliceTypes()};
  static const Catalog kCatalog = [] {
    Catalog catalog;
    for (const auto& family : kFamilies) {
      for (const ComponentType& type : family) catalog.types.push_back(&type);
    }
    return catalog;
  }();
  return kCatalog;
}

}  // namespace senone
