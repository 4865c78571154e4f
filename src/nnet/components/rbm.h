#pragma once

#include <string_view>

#include "cumatrix/scalar.h"
#include "model/model.h"

namespace senone {

inline bool IsRbm(const Layer& layer) { return layer.Is("Rbm") || layer.Is("RbmSparse"); }

// What gives the means of an RBM's units. `side` is "VisibleType" or "HiddenType".
inline Activation MeanOfUnits(const Layer& rbm, std::string_view side) {
  return rbm.type->FindSetting(side)->words[rbm.Count(side)] == "bern" ? Activation::kSigmoid
                                                                       : Activation::kIdentity;
}

}  // namespace senone
