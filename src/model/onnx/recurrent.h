// Recurrent layers: their directions, and the state that each starts from.
#pragma once

#include "model/onnx/site.h"

namespace senone::onnx_export {

bool HasRecurrence(const Layer& layer);
bool SweepsBackward(const Layer& layer);
bool GivesOneOutput(const Layer& layer);

Value ExportRecurrent(const Site& site);

}  // namespace senone::onnx_export
