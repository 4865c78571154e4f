#include "language/symbol_graph.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

namespace senone {
namespace {

class TranscriptBuilder {
 public:
  // The nodes at which a path may stand, with the probability that it does.
  using Frontier = std::map<int, double>;

  explicit TranscriptBuilder(const Units& units) : units_(units) {}

  // Adds the symbols after `share` of the frontier, and returns where they end. Paths that agree on a
  // symbol's context share its node.
  Frontier Extend(Frontier frontier, std::span<const int> symbols, double share) {
    for (auto& [node, mass] : frontier) mass *= share;
    for (const int symbol : symbols) {
      std::map<int, int> node_in_context;
      Frontier next;
      for (const auto& [from, mass] : frontier) {
        const int context =
            from == SymbolGraph::kEdge ? Units::kSilence : units_.ContextAfter(graph_.nodes[from].symbol);
        const auto [place, is_new] =
            node_in_context.try_emplace(context, static_cast<int>(graph_.nodes.size()));
        if (is_new) graph_.nodes.push_back({context, symbol});
        graph_.arcs.push_back({from, place->second, mass});
        next[place->second] += mass;
      }
      frontier = std::move(next);
    }
    return frontier;
  }

  Frontier AllowSilence(const Frontier& frontier, double probability) {
    Frontier both = Extend(frontier, std::span(&Units::kSilence, 1), probability);
    if (probability < 1) both.merge(Extend(frontier, {}, 1 - probability));
    return both;
  }

  SymbolGraph End(const Frontier& frontier) {
    for (const auto& [from, mass] : frontier) graph_.arcs.push_back({from, SymbolGraph::kEdge, mass});
    return std::move(graph_);
  }

 private:
  const Units& units_;
  SymbolGraph graph_;
};

}  // namespace

SymbolGraph TranscriptGraph(const Units& units, std::span<const SpokenForms* const> words) {
  constexpr double kSilenceAtEdges = 0.8, kSilenceBetweenWords = 0.2;  // As in Kaldi's flat start.
  TranscriptBuilder builder(units);
  auto frontier = builder.AllowSilence({{SymbolGraph::kEdge, 1}}, words.empty() ? 1 : kSilenceAtEdges);
  for (const SpokenForms* const& word : words) {
    TranscriptBuilder::Frontier after;
    for (const auto& [symbols, share] : *word) after.merge(builder.Extend(frontier, symbols, share));
    frontier =
        units.PausesBetweenWords()
            ? builder.AllowSilence(after, &word == &words.back() ? kSilenceAtEdges : kSilenceBetweenWords)
            : after;
  }
  return builder.End(frontier);
}

// edits[node][j] is for the paths up to that node, against the first j phones.
int EditsToFit(const Units& units, const SymbolGraph& transcript, std::span<const int> phones) {
  constexpr int kUnreached = std::numeric_limits<int>::max();
  std::vector<int> at_start(phones.size() + 1);
  std::ranges::iota(at_start, 0);
  std::vector<std::vector<int>> edits(transcript.nodes.size(), std::vector(at_start.size(), kUnreached));
  int fewest = kUnreached;
  for (const auto& [from, to, weight] : transcript.arcs) {
    const std::vector<int>& before = from == SymbolGraph::kEdge ? at_start : edits[from];
    if (to == SymbolGraph::kEdge) {
      fewest = std::min(fewest, before.back());
      continue;
    }
    const int phone = units.PhoneOf(transcript.nodes[to].symbol);
    std::vector<int>& here = edits[to];
    for (std::size_t j = 0; j < here.size(); ++j) {
      here[j] = std::min(here[j], before[j] + (phone == Units::kSilence ? 0 : 1));
      if (j > 0)
        here[j] = std::min({here[j], here[j - 1] + 1, before[j - 1] + (phone == phones[j - 1] ? 0 : 1)});
    }
  }
  return fewest;
}

void SymbolModel::Count(const SymbolGraph& transcript) {
  for (const auto& [from, to, weight] : transcript.arcs) {
    Successors& successors = after_[NodeAt(transcript, from)];
    successors.counts[NodeAt(transcript, to)] += weight;
    successors.total += weight;
  }
}

std::map<SymbolGraph::Node, double> SymbolModel::NodeCounts() const {
  std::map<SymbolGraph::Node, double> counts;
  for (const auto& [node, successors] : after_) {
    if (node != kEdgeNode) counts[node] = successors.total;
  }
  return counts;
}

SymbolGraph SymbolModel::Graph() const {
  SymbolGraph graph;
  for (const auto& [node, count] : NodeCounts()) graph.nodes.push_back(node);
  const auto index_of = [&](SymbolGraph::Node node) {
    return node == kEdgeNode
               ? SymbolGraph::kEdge
               : static_cast<int>(std::ranges::lower_bound(graph.nodes, node) - graph.nodes.begin());
  };
  for (const auto& [node, successors] : after_) {
    for (const auto& [next, count] : successors.counts)
      graph.arcs.push_back({index_of(node), index_of(next), count / successors.total});
  }
  return graph;
}

void SymbolModel::Weigh(SymbolGraph& transcript) const {
  for (auto& [from, to, weight] : transcript.arcs) {
    const Successors& successors = after_.at(NodeAt(transcript, from));
    weight = successors.counts.at(NodeAt(transcript, to)) / successors.total;
  }
}

}  // namespace senone
