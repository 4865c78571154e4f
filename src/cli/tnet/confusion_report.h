// TNet's CONFUSIONMODE.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/example_reader.h"
#include "nnet/forwarder.h"

namespace senone {

enum class ConfusionMode : std::uint8_t { kNone, kMax, kSoft, kDiagonalMax, kDiagonalSoft };

// A line for each label with the share of its frames that the model gives it: by the largest output, or in
// the soft modes by the sum of its outputs. Unless the mode is diagonal, the whole matrix comes first.
std::string ConfusionReport(ConfusionMode mode, const std::vector<std::string>& labels, ExampleReader& reader,
                            Forwarder& forwarder);

}  // namespace senone
