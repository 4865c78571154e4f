#include "train/run/confusions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "nnet/forwarder.h"

namespace senone {

std::vector<Confusion> MostConfused(Job& job, const Examples& examples, std::size_t most) {
  std::vector<Layer> layers = job.Transform().layers;
  layers.insert(layers.end(), job.GetModel().layers.begin(), job.GetModel().layers.end());
  std::map<std::pair<int, int>, int> mistakes;
  std::map<int, int> target_frames;
  int frame = 0, utterance = 0;
  Forwarder::Create(job.GetDevice(), Precision::kFp32, examples.features.cols, layers)
      ->RunJoined(examples.features, examples.lengths, [&](MatrixView<const float> outputs) {
        frame += examples.lengths[utterance++] - outputs.rows;  // A single output is the last frame's.
        for (int t = 0; t < outputs.rows; ++t, ++frame) {
          const std::span<const Target> targets = examples.targets.Frame(frame);
          if (targets.empty() || examples.weights[frame] == 0) continue;
          const std::span<const float> scores(&outputs(t, 0), outputs.cols);
          const int target = std::ranges::max(targets, {}, &Target::mass).id;
          const auto chosen = static_cast<int>(std::ranges::max_element(scores) - scores.begin());
          ++target_frames[target];
          if (chosen != target) ++mistakes[{target, chosen}];
        }
      });
  std::vector<Confusion> confusions;
  confusions.reserve(mistakes.size());
  for (const auto& [pair, frames] : mistakes)
    confusions.push_back({pair.first, pair.second, frames, target_frames[pair.first]});
  std::ranges::stable_sort(confusions, std::greater(), &Confusion::frames);
  confusions.resize(std::min(most, confusions.size()));
  return confusions;
}

}  // namespace senone
