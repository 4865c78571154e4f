// The layers that take each frame on its own.
#pragma once

#include "model/onnx/site.h"

namespace senone::onnx_export {

// The layer's output. Fails if its type has no ONNX form.
Value ExportFrameLayer(const Site& site);

}  // namespace senone::onnx_export
