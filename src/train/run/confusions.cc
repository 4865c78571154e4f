#include "train/run/confusions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "nnet/forwarder.h"

namespace senone {
namespace {

// Cuts long utterances, as the scores of all frames of one are held at once.
std::vector<int> InShortPieces(std::span<const int> lengths) {
  constexpr int kLongest = 2000;
  std::vector<int> pieces;
  for (const int length : lengths) {
    for (int left = length; left > 0; left -= kLongest) pieces.push_back(std::min(left, kLongest));
  }
  return pieces;
}

}  // namespace

std::vector<Confusion> MostConfused(Device& device, const Model& model, Examples examples, std::size_t most) {
  if (!TimingOf(model.layers).one_output) examples.lengths = InShortPieces(examples.lengths);
  const auto forwarder = Forwarder::Create(device, Precision::kFp32, model.InputDim(), model.layers);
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
