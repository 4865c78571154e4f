#include "model/timing.h"

#include <algorithm>

#include "base/log.h"
#include "model/model.h"

namespace senone {
namespace {

void AddFlags(const Timing& from, Timing& to) {
  to.recurrent |= from.recurrent;
  to.runs_backward |= from.runs_backward;
  to.whole_utterance |= from.whole_utterance;
  to.one_output |= from.one_output;
}

}  // namespace

Timing OwnTiming(const Layer& layer) {
  return layer.type->timing != nullptr ? layer.type->timing(layer) : Timing{};
}

// Nested networks run side by side, and have no stride.
Timing TimingOf(const Layer& layer) {
  Timing timing = OwnTiming(layer);
  for (const Model& network : layer.nested) {
    const Timing nested = TimingOf(network.layers);
    timing.left = std::max(timing.left, nested.left);
    timing.right = std::max(timing.right, nested.right);
    AddFlags(nested, timing);
  }
  return timing;
}

Timing TimingOf(std::span<const Layer> layers) {
  constexpr int kLargestStride = 1024;
  Timing timing;
  for (const Layer& layer : layers) {
    const Timing next = TimingOf(layer);
    timing.left += next.left * timing.stride;
    timing.right += next.right * timing.stride;
    if (std::int64_t{timing.stride} * next.stride > kLargestStride)
      Fail("the network's strides multiply to more than {}", kLargestStride);
    timing.stride *= next.stride;
    AddFlags(next, timing);
  }
  return timing;
}

}  // namespace senone
