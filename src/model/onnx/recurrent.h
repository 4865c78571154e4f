// Recurrent layers: their directions, and the state that each starts from.
#pragma once

#include "model/onnx/site.h"

namespace senone::onnx_export {

Value ExportRecurrent(const Site& site);

}  // namespace senone::onnx_export
