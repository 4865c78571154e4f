#pragma once

#include <vector>

#include "train/job.h"

namespace senone {

struct Confusion {
  int target, chosen;
  int frames;
  int target_frames;  // All that have this target.
};

// A model's most frequent mistakes on examples that have no margins, the most frequent first.
std::vector<Confusion> MostConfused(Device& device, const Model& model, Examples examples, std::size_t most);

}  // namespace senone
