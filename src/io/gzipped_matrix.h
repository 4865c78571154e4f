#pragma once

#include <string>

#include "base/host_matrix.h"

namespace senone {

// A gzipped text file with a row of numbers on each line. Errors leave it to the caller to name the file.
HostMatrix ReadGzippedMatrix(const std::string& path);

}  // namespace senone
