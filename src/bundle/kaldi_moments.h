#pragma once

#include <filesystem>

#include "base/host_matrix.h"

namespace senone {

// What a directory of Kaldi's says of its `dim` features in cmvn_opts, delta_opts and ivector_dim, as moments
// for DescribeMismatch. Empty if they were not normalised.
HostMatrix MomentsAfterKaldiCmvn(const std::filesystem::path& directory, int dim);

}  // namespace senone
