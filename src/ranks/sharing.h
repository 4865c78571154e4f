#pragma once

#include <cstdint>

#include "ranks/link.h"

namespace senone {

enum class Sync : std::uint8_t {
  kNone,
  kAllreduce,  // Gradients are summed in every update.
  kBmuf        // Each rank makes a block of updates on its own, and then their models are merged.
};

// How one model is trained by several ranks.
struct Sharing {
  Ranks* ranks = &Alone();
  Sync sync = Sync::kNone;
  Link* link = nullptr;
  float block_momentum = 0;
};

}  // namespace senone
