#pragma once

#include "io/input.h"

namespace senone {

// The rest of an input's bytes, unpacked if they are compressed with gzip. The input must outlive the result.
Input::ByteSource Unzipped(Input& input);

}  // namespace senone
