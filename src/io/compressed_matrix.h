// Kaldi's three lossy matrix encodings, as `copy-feats --compress=true` writes them.
#pragma once

#include <string_view>

#include "base/host_matrix.h"
#include "io/input.h"

namespace senone {

inline bool IsCompressedMatrixTag(std::string_view tag) {
  return tag == "CM" || tag == "CM2" || tag == "CM3";
}

// Reads what follows the tag.
void ReadCompressedMatrix(Input& input, std::string_view tag, HostMatrix& matrix);

}  // namespace senone
