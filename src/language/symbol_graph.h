// Graphs over symbols in their contexts: what a transcript allows, and a model of all transcripts.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "language/units.h"

namespace senone {

struct SymbolGraph {
  static constexpr int kEdge = -1;  // In place of a node: an arc comes from the start, or goes to the end.

  struct Node {
    int context, symbol;

    auto operator<=>(const Node&) const = default;
  };
  struct Arc {
    int from, to;
    double weight;
  };

  std::vector<Node> nodes;
  std::vector<Arc> arcs;
};

// One way to say a word, and its share of the word's probability.
struct SpokenForm {
  std::vector<int> symbols;
  double share = 1;
};
using SpokenForms = std::vector<SpokenForm>;

// Every pronunciation of each word, with optional silences. An arc's weight is the probability that a speaker
// takes it. Arcs lead to later nodes, and come after all the arcs into their own start.
SymbolGraph TranscriptGraph(const Units& units, std::span<const SpokenForms* const> words);

// The fewest edits that turn the phones into those of a path through a transcript's graph. Silence does not
// count.
int EditsToFit(const Units& units, const SymbolGraph& transcript, std::span<const int> phones);

// An n-gram over symbols, without smoothing, whose history is a node: a trigram if the units have contexts,
// and else a bigram. It stands for all that could have been said in place of a transcript.
class SymbolModel {
 public:
  void Count(const SymbolGraph& transcript);

  // How often each node is expected to occur.
  std::map<SymbolGraph::Node, double> NodeCounts() const;

  // The model as a graph, whose nodes are in the order of NodeCounts.
  SymbolGraph Graph() const;

  // Gives a transcript's arcs the model's probabilities, so that its paths weigh what they do in that graph.
  void Weigh(SymbolGraph& transcript) const;

 private:
  static constexpr SymbolGraph::Node kEdgeNode{-1, -1};

  struct Successors {
    std::map<SymbolGraph::Node, double> counts;
    double total = 0;
  };

  static SymbolGraph::Node NodeAt(const SymbolGraph& graph, int index) {
    return index == SymbolGraph::kEdge ? kEdgeNode : graph.nodes[index];
  }

  std::map<SymbolGraph::Node, Successors> after_;
};

}  // namespace senone
