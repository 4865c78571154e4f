#include "nnet/registry.h"

#include <vector>

#include "nnet/component.h"

namespace senone {

// Each file under components/ defines one of these functions.
#define SENONE_COMPONENT_FAMILIES(FAMILY) \
  FAMILY(ActivationTypes)                 \
  FAMILY(AffineTypes)                     \
  FAMILY(BatchNormTypes)                  \
  FAMILY(BypassTypes)                     \
  FAMILY(ConvolutionTypes)                \
  FAMILY(CopyTypes)                       \
  FAMILY(CuRecurrentTypes)                \
  FAMILY(DropoutTypes)                    \
  FAMILY(FrameFunctionTypes)              \
  FAMILY(KlHmmTypes)                      \
  FAMILY(LayerNormTypes)                  \
  FAMILY(LstmTypes)                       \
  FAMILY(MultiBasisTypes)                 \
  FAMILY(ParallelTypes)                   \
  FAMILY(ParametricReluTypes)             \
  FAMILY(PoolingTypes)                    \
  FAMILY(RbmTypes)                        \
  FAMILY(SentenceAveragingTypes)          \
  FAMILY(ShiftAndScaleTypes)              \
  FAMILY(SoftmaxTypes)                    \
  FAMILY(SparseLinearityTypes)            \
  FAMILY(SpliceTypes)

#define SENONE_DECLARE(function) std::vector<ComponentType> function();
#define SENONE_CALL(function) function(),

SENONE_COMPONENT_FAMILIES(SENONE_DECLARE)

const Catalog& Components() {
  static const std::vector<std::vector<ComponentType>> kFamilies = {SENONE_COMPONENT_FAMILIES(SENONE_CALL)};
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
