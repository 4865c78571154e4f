#pragma once

#include <vector>

#include "train/job.h"

namespace senone {

struct Confusion {
  int target, chosen;
  int frames;
  int target_frames;  // All that have this target.
};

// The job's model's most frequent mistakes on the examples, the most frequent first.
std::vector<Confusion> MostConfused(Job& job, const Examples& examples, std::size_t most);

}  // namespace senone
