// The ARPA format of back-off n-gram models; see docs/decoding.md.
#pragma once

#include <string_view>

#include "io/input.h"
#include "io/output.h"
#include "language/ngrams.h"

namespace senone {

// Whether the input has an ARPA file's header near its start. Nothing is consumed.
bool LooksLikeArpa(Input& input);

// The caller adds the input's name to any error.
Ngrams ReadArpa(Input& input);

void WriteArpa(const Ngrams& ngrams, Output& output);

}  // namespace senone
