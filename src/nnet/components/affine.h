// y = W x + b, for the components that are built on it.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "nnet/component.h"

namespace senone {

// It has the layer's tensors `linearity` and, if there is one, `bias`, and does what the plan's fusion says.
// `constrain` is that of W's update rule.
template <class T>
std::unique_ptr<Component<T>> MakeAffine(const Blueprint<T>& plan,
                                         std::function<void(const Parameter&)> constrain = {});

// An AffineTransform's settings, and the two tensors that they initialise.
std::vector<SettingSpec> AffineSettings();
std::vector<TensorSpec> AffineTensors(const Layer& layer, int outputs, int inputs);

}  // namespace senone
