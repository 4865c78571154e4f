// Frames at other times. In a graph that takes pieces, an output waits until the frames that it needs have
// come.
#pragma once

#include "model/onnx/site.h"

namespace senone::onnx_export {

Value ExportSplice(const Site& site);

// The site's x, which is `dim` wide, held back as by a Splice that looks so many frames ahead.
Value Delay(const Site& site, int dim, int frames);

}  // namespace senone::onnx_export
