#include "language/hmm_graph.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <deque>
#include <numeric>

#include "cumatrix/graph_view.h"

namespace senone {
namespace {

using WordOfWeight = std::int32_t (*)(double);

// Appends one ArcLists, and returns its number of arcs. `arcs` are in packed numbers, and listed by `to`.
int AppendArcLists(std::span<const SymbolGraph::Arc> arcs, int states, WordOfWeight word_of,
                   std::vector<std::int32_t>& words) {
  constexpr int kGroup = ArcLists::kGroup;
  std::vector<int> degrees(states), starts(GraphView::StartsWords(states));
  for (const SymbolGraph::Arc& arc : arcs) ++degrees[arc.to];
  for (int first = 0; first < states; first += kGroup)
    starts[first / kGroup + 1] =
        starts[first / kGroup] + kGroup * std::ranges::max(std::span(degrees).subspan(first, kGroup));
  const int total = starts[states / kGroup];
  std::vector<std::int32_t> others(total), weights(total, word_of(0));
  for (const auto& [from, to, weight] : arcs) {
    const int at = starts[to / kGroup] + --degrees[to] * kGroup + to % kGroup;
    others[at] = from;
    weights[at] = word_of(weight);
  }
  for (const auto* part : {&starts, &others, &weights}) words.insert(words.end(), part->begin(), part->end());
  return total;
}

// States with like numbers of arcs go in the same group, so that their lists need little padding.
std::vector<std::int32_t> Packed(const HmmGraph& graph, WordOfWeight word_of) {
  const int count = static_cast<int>(graph.states.size()), states = RoundUp(count, ArcLists::kGroup);
  std::vector<int> arcs_in(count), arcs_out(count), order(count), place(count);
  for (const SymbolGraph::Arc& arc : graph.arcs) ++arcs_in[arc.to], ++arcs_out[arc.from];
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](int s) { return std::pair(std::max(arcs_in[s], arcs_out[s]), arcs_in[s]); });
  for (int i = 0; i < count; ++i) place[order[i]] = i;

  std::vector<std::int32_t> words(GraphView::kHeaderWords);
  const auto append = [&](auto field) {
    for (int i = 0; i < states; ++i)
      words.push_back(field(i < count ? graph.states[order[i]] : HmmGraph::State{0, 0}));
  };
  append([](const HmmGraph::State& state) { return state.enter; });
  append([](const HmmGraph::State& state) { return state.stay; });
  append([&](const HmmGraph::State& state) { return word_of(state.initial); });
  append([&](const HmmGraph::State& state) { return word_of(state.final); });
  append([&](const HmmGraph::State& state) { return word_of(state.leak); });
  std::vector<SymbolGraph::Arc> arcs = graph.arcs;
  for (auto& [from, to, weight] : arcs) from = place[from], to = place[to];
  const int in = AppendArcLists(arcs, states, word_of, words);
  for (auto& [from, to, weight] : arcs) std::swap(from, to);
  const int out = AppendArcLists(arcs, states, word_of, words);
  std::ranges::copy(std::array{states, in, out}, words.begin());
  return words;
}

}  // namespace

int HmmGraph::FewestFrames() const {
  std::vector<std::vector<int>> next(states.size());
  for (const SymbolGraph::Arc& arc : arcs) next[arc.from].push_back(arc.to);
  std::vector<int> frames(states.size());
  std::deque<int> reached;
  const auto reach = [&](int state, int after) {
    if (frames[state] > 0) return;
    frames[state] = after + 1;
    reached.push_back(state);
  };
  for (int s = 0; s < std::ssize(states); ++s) {
    if (states[s].initial > 0) reach(s, 0);
  }
  for (; states[reached.at(0)].final == 0; reached.pop_front()) {
    for (const int state : next[reached.front()]) reach(state, frames[reached.front()]);
  }
  return frames[reached.front()];
}

HmmGraph ExpandToStates(const Units& units, const SymbolGraph& symbols, std::span<const double> leaks) {
  HmmGraph graph;
  std::vector<std::vector<HmmState>> hmms;
  std::vector<int> firsts;
  for (const auto& [context, symbol] : symbols.nodes) {
    const std::vector<HmmState>& hmm = hmms.emplace_back(units.States(context, symbol));
    const double leak = leaks.empty() ? 0 : leaks[firsts.size()] / static_cast<double>(hmm.size());
    firsts.push_back(static_cast<int>(graph.states.size()));
    for (int s = firsts.back(); const HmmState& state : hmm) {
      graph.states.push_back({.enter = state.enter, .stay = state.stay, .leak = leak});
      if (s > firsts.back()) graph.arcs.push_back({s - 1, s, 1});
      ++s;
    }
  }
  for (const auto& [from, to, weight] : symbols.arcs) {
    if (from == SymbolGraph::kEdge) {
      graph.states[firsts[to]].initial = weight;
      continue;
    }
    for (int s = firsts[from]; const HmmState& state : hmms[from]) {
      if (state.exits && to == SymbolGraph::kEdge) {
        graph.states[s].final = weight;
      } else if (state.exits && (state.exits_to_same || hmms[to][0].enter != hmms[from][0].enter)) {
        graph.arcs.push_back({s, firsts[to], weight});
      }
      ++s;
    }
  }
  return graph;
}

std::vector<std::int32_t> PackedInLogs(const HmmGraph& graph) {
  return Packed(graph, [](double weight) {
    return std::bit_cast<std::int32_t>(weight > 0 ? static_cast<float>(std::log(weight))
                                                  : LogArithmetic::kZero);
  });
}

std::vector<std::int32_t> PackedWithLeak(const HmmGraph& graph) {
  return Packed(graph, [](double weight) { return std::bit_cast<std::int32_t>(static_cast<float>(weight)); });
}

}  // namespace senone
