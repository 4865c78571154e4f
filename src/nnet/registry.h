#pragma once

#include "model/model.h"

namespace senone {

// Every kind of component, for reading and writing models. Each entry is a ComponentType.
const Catalog& Components();

}  // namespace senone
