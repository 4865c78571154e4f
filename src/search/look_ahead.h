#pragma once

#include <span>
#include <vector>

#include "base/index_table.h"
#include "search/search_graph.h"

namespace senone {

// The composition of the prefix tree with the grammar, made on demand and cached. One thread uses it.
//
// A path at node n in grammar state h has been charged the look-ahead L(h, n), the score of the likeliest
// word that it can still become:
//
//   L(h, n) = max(the scores of h's own successors under n, b(h) + L(h', n))
//
// where h backs off to h' with the score b(h). L is 0 at the root. A branch under which h has no successor of
// its own leads to h' at once. That is exact, and lets paths with different histories merge early.
class LookAhead {
 public:
  // To a child of the node, or out of the tree at a word's end.
  struct Step {
    float score;  // The change in the look-ahead. At a word's end, it makes the word's score exact.
    int label;    // The child's symbol, or the word.
    int place;    // The child, or the spelling.
    int state;    // Of the grammar, afterwards.
  };

  explicit LookAhead(const SearchGraph& graph) : graph_(graph) {}

  // A handle to the steps from a node in a state. It invalidates earlier spans of steps.
  int Expand(int state, int node);

  // Each with the best first.
  std::span<const Step> Endings(int handle) const {
    const Expansion& expansion = expansions_[handle];
    return {steps_.data() + expansion.first_ending, steps_.data() + expansion.first_branch};
  }
  std::span<const Step> Branches(int handle) const {
    const Expansion& expansion = expansions_[handle];
    return {steps_.data() + expansion.first_branch, steps_.data() + expansion.end};
  }

  // Empties the cache if it has outgrown its limit, and returns whether it did. That invalidates all handles.
  bool ClearIfFull();

 private:
  struct Expansion {
    int state, node;
    float look_ahead = Grammar::kImpossible;
    int first_ending = 0, first_branch = 0, end = 0;  // In `steps_`.
  };

  float GatherSteps(int state, int node);
  int StoreSteps(std::span<const Step> steps, float look_ahead);

  const SearchGraph& graph_;
  IndexTable handles_;
  std::vector<Expansion> expansions_;
  std::vector<Step> steps_;
  std::vector<Step> gathered_;  // For each ending of one node, and then for each child.
};

}  // namespace senone
