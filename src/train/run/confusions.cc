#include "train/run/confusions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "model/model_edits.h"
#include "nnet/forwarder.h"

namespace senone {

std::vector<Confusion> MostConfused(Job& job, const Examples& examples, std::size_t most) {
  const Model model = Joined(job.Transform(), job.GetModel());
  const auto forwarder = Forwarder::Create(job.GetDevice(), Precision::kFp32, model.InputDim(), model.layers);
  std::map<std::pair<int, int>, int> mistakes;
  std::map<int, int> target_frames;
  ForEachScoredFrame(examples, *forwarder, [&](int target, std::span<const float> scores) {
    const auto chosen = static_cast<int>(std::ranges::max_element(scores) - scores.begin());
    ++target_frames[target];
    if (chosen != target) ++mistakes[{target, chosen}];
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
