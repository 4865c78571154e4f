// HTK's feature files: a header of 12 bytes, then frames of floats, or of shorts with their scales.
#pragma once

#include <bit>
#include <optional>
#include <string>

#include "base/host_matrix.h"
#include "base/margins.h"
#include "cumatrix/matrix_view.h"
#include "io/htk/kind.h"
#include "io/htk/list.h"
#include "io/output.h"

namespace senone {

struct HtkFeatures {
  HostMatrix frames;
  HtkKind kind;  // Without the qualifiers of storage.
  int period;
};

// The entry's frames between their margins: the file's neighbouring frames, then copies of its first or last.
// The byte order is the one in which the header fits the file's size; `likely_order` settles any doubt.
// A name that ends in `.gz` is a gzipped text matrix.
HtkFeatures ReadHtkFile(const HtkEntry& entry, Margins margins, std::endian likely_order);

// Uncompressed, and of kind USER.
void WriteHtkFile(MatrixView<const float> frames, int period, std::endian order, Output& output);

}  // namespace senone
