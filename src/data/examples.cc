#include "data/examples.h"

#include <algorithm>
#include <cstring>

#include "nnet/forwarder.h"

namespace senone {

std::vector<int> Examples::LengthsWithMargins() const {
  std::vector<int> extended = lengths;
  for (int& length : extended) length += margins.Total();
  return extended;
}

void Examples::RemoveMargins() {
  if (margins.Total() == 0) return;
  int kept = 0, source = margins.before;
  for (const int length : lengths) {
    std::memmove(&features(kept, 0), &features(source, 0), sizeof(float) * length * features.cols);
    kept += length;
    source += length + margins.Total();
  }
  features.rows = kept;
  features.values.resize(static_cast<std::size_t>(kept) * features.cols);
  margins = {};
}

void ForEachScoredFrame(const Examples& examples, Forwarder& forwarder,
                        const std::function<void(int label, std::span<const float> scores)>& visit) {
  const Timing timing = forwarder.GetTiming();
  int end = 0, utterance = 0;
  forwarder.RunJoined(examples.features, examples.LengthsWithMargins(), [&](MatrixView<const float> outputs) {
    end += examples.lengths[utterance++];
    // A single output is the last frame's.
    int frame = timing.one_output ? end - 1 : end - examples.lengths[utterance - 1];
    for (int t = 0; t < outputs.rows; ++t, frame += timing.stride) {
      const std::span<const Target> targets = examples.targets.Frame(frame);
      if (!targets.empty() && examples.weights[frame] != 0)
        visit(std::ranges::max(targets, {}, &Target::mass).id, std::span(&outputs(t, 0), outputs.cols));
    }
  });
}

}  // namespace senone
