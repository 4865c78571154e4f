#pragma once

#include <span>
#include <vector>

namespace senone {

// scale * log(count / total) for each class. A class whose share is below `floor` gets a huge value in
// place of the logarithm, so that the decoder never picks it.
std::vector<float> LogPriors(std::span<const float> counts, float scale, float floor);

}  // namespace senone
