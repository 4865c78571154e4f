#pragma once

#include "base/host_matrix.h"

namespace senone {

// Fails if an utterance's scores are probabilities where their logarithms belong: none is negative, and every
// frame's sum to 1. The search would run on them, and quietly lose most words.
void RefusePosteriors(const HostMatrix& scores);

}  // namespace senone
