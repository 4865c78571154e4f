#pragma once

#include "io/htk/file.h"
#include "io/htk/options.h"

namespace senone {

// The kind that all files of a list are converted to, given that of the first.
HtkKind TargetKindFor(HtkKind first, const HtkOptions& options);

// Drops energies and derivatives, subtracts the utterance's mean, and adds derivatives.
void ConvertKind(HtkFeatures& features, HtkKind target, const HtkOptions& options);

// How many values of a frame are not derivatives.
int NumStatics(const HtkFeatures& converted, const HtkOptions& options);

}  // namespace senone
