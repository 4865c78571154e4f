#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/host_matrix.h"
#include "base/margins.h"
#include "io/posterior.h"

namespace senone {

class Forwarder;

// Utterances one after another, with a weight and targets for each frame.
struct Examples {
  HostMatrix features;
  Posterior targets;
  std::vector<float> weights;
  std::vector<int> lengths;
  Margins margins = {};  // Around each utterance in `features`, and nowhere else.
  // If the targets are transcripts, no frame has any, and each utterance has a graph in LogArithmetic.
  std::vector<std::vector<std::int32_t>> graphs = {};
  std::vector<int> fewest_frames = {};  // That each graph needs. Only an ExampleReader gives these.

  std::vector<int> LengthsWithMargins() const;
  void RemoveMargins();
};

// Runs the examples through a forwarder that trims their margins. Gives the scores of each frame that has a
// target and a weight, with the target that has the most mass.
void ForEachScoredFrame(const Examples& examples, Forwarder& forwarder,
                        const std::function<void(int label, std::span<const float> scores)>& visit);

}  // namespace senone
