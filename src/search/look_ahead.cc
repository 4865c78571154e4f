#include "search/look_ahead.h"

#include <algorithm>
#include <functional>

namespace senone {

int LookAhead::Expand(int state, int node) {
  const auto [handle, is_new] = handles_.FindOrAdd(IndexTable::Hash(state, node), [&](int i) {
    return expansions_[i].state == state && expansions_[i].node == node;
  });
  if (!is_new) return handle;
  expansions_.push_back({state, node});
  const float best = GatherSteps(state, node);
  const int num_endings = graph_.NodeAt(node).num_endings;
  Expansion& expansion = expansions_[handle];
  expansion.look_ahead = node == SearchGraph::kRoot ? 0 : best;
  expansion.first_ending = static_cast<int>(steps_.size());
  expansion.first_branch = StoreSteps(std::span(gathered_).first(num_endings), expansion.look_ahead);
  expansion.end = StoreSteps(std::span(gathered_).subspan(num_endings), expansion.look_ahead);
  return handle;
}

// Takes the back-off state's steps, and lays the state's own successors over them. The scores count from the
// start of the word. Returns L(state, node).
float LookAhead::GatherSteps(int state, int node) {
  const Grammar::State& history = graph_.StateAt(state);
  const SearchGraph::Node& at = graph_.NodeAt(node);
  const int lower =
      history.backoff == Grammar::kNoState ? IndexTable::kAbsent : Expand(history.backoff, node);
  gathered_.assign(at.num_endings + at.num_children, {Grammar::kImpossible, 0, 0, 0});
  const auto ending = [&](int spelling) -> Step& { return gathered_[spelling - at.first_spelling]; };
  const auto branch = [&](int child) -> Step& { return gathered_[at.num_endings + child - at.first_child]; };

  float best = Grammar::kImpossible;
  if (lower != IndexTable::kAbsent) {
    best = history.backoff_score + expansions_[lower].look_ahead;
    for (const Step& step : Endings(lower)) (ending(step.place) = step).score += best;
    for (const Step& step : Branches(lower)) (branch(step.place) = step).score += best;
  }
  for (int child = at.first_child; const auto& [spelling, next, score] : graph_.Successors(state, at)) {
    best = std::max(best, score);
    if (spelling < at.first_spelling + at.num_endings) {
      ending(spelling) = {score, graph_.WordOf(spelling), spelling, next};
    } else {
      while (spelling >= graph_.NodeAt(child).end_spelling) ++child;
      branch(child) = {std::max(branch(child).score, score), graph_.NodeAt(child).symbol, child, state};
    }
  }
  return best;
}

// Returns where they end.
int LookAhead::StoreSteps(std::span<const Step> steps, float look_ahead) {
  const std::size_t first = steps_.size();
  for (const Step& step : steps) {
    if (step.score > Grammar::kImpossible) steps_.emplace_back(step).score -= look_ahead;
  }
  std::ranges::sort(std::span(steps_).subspan(first), std::greater(), &Step::score);
  return static_cast<int>(steps_.size());
}

bool LookAhead::ClearIfFull() {
  constexpr std::size_t kMostSteps = 1'000'000, kMostExpansions = 250'000;  // About 30 MB together.
  if (steps_.size() < kMostSteps && expansions_.size() < kMostExpansions) return false;
  handles_ = {};
  expansions_.clear();
  steps_.clear();
  return true;
}

}  // namespace senone
