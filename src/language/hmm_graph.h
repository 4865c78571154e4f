// Graphs of HMM states, which the criteria of nnet/graph_criterion.h sum over.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "language/symbol_graph.h"

namespace senone {

// As cumatrix/graph_view.h describes it, with probabilities for weights.
struct HmmGraph {
  struct State {
    int enter, stay;
    double initial = 0, final = 0, leak = 0;
  };

  std::vector<State> states;
  std::vector<SymbolGraph::Arc> arcs;

  // The length of the shortest path from an initial state to a final one. The graph must have one.
  int FewestFrames() const;
};

// Puts each node's HMM in its place. If there are `leaks`, one for each node, its states share that.
HmmGraph ExpandToStates(const Units& units, const SymbolGraph& symbols, std::span<const double> leaks = {});

// The words that a GraphView reads, in LogArithmetic or in LeakyArithmetic.
std::vector<std::int32_t> PackedInLogs(const HmmGraph& graph);
std::vector<std::int32_t> PackedWithLeak(const HmmGraph& graph);

}  // namespace senone
