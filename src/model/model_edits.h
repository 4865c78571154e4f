// What the programs that edit models do to them.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "model/model.h"

namespace senone {

// The indices that `1:3:5` stands for, among `count` things that are numbered from 1.
std::vector<std::size_t> ParseNumbering(std::string_view text, std::size_t count);

// `which` is `N`, for nested network N of the first ParallelComponent, or `COMPONENT:N`.
Model BranchOf(const Model& model, std::string_view which);

// Gives the layer and those nested in it these coefficients, as far as they store any. A MultiBasis's
// selector keeps its own.
void SetLearnRateCoefs(Layer& layer, float for_weights, float for_biases);

// Sets every learning-rate coefficient of the layers, and of those nested in them, to 0.
void Freeze(std::span<Layer> layers);

// How many layers lie below the output layer. That is the last one with weights, with whatever follows it,
// such as a Softmax. If that layer is no plain product, as an LSTM is not, it counts among those below.
std::size_t CountBelowOutputLayer(const Model& model);

// Leaves only the layers below the output layer. Returns the dimension that a new one must take.
int RemoveOutputLayer(Model& model);

// AddShift and Rescale, which give features the mean 0 and that deviation. `statistics` are Kaldi's: a row of
// sums that ends in the count, and a row of sums of squares.
Model NormalizerFor(const HostMatrix& statistics, float deviation, float variance_floor,
                    const Catalog& catalog);

// The second after the first, in the first one's format. Either may be empty.
Model Joined(Model first, Model second);

}  // namespace senone
