#include "search/search_graph.h"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "base/log.h"

namespace senone {

SearchGraph::SearchGraph(HmmTable hmms, const Grammar& grammar, std::vector<Spelling> spellings)
    : hmms_(std::move(hmms)), start_(grammar.start), start_score_(grammar.start_score) {
  std::ranges::sort(spellings, {}, [](const Spelling& s) { return std::tie(s.symbols, s.word, s.text); });
  for (const Spelling& spelling : spellings)
    words_.push_back(spelling.text.empty() ? kNoWord : vocabulary_.Add(spelling.text));
  BuildTree(spellings);
  ListSuccessors(grammar, spellings);
}

// Breadth first, so that a node's children are neighbours.
void SearchGraph::BuildTree(const std::vector<Spelling>& spellings) {
  nodes_.push_back({Units::kSilence, 0, static_cast<int>(spellings.size())});
  std::vector<std::size_t> depths = {0};
  for (std::size_t n = 0; n < nodes_.size(); ++n) {
    Node node = nodes_[n];
    const std::size_t depth = depths[n];
    node.first_child = static_cast<int>(nodes_.size());
    for (int s = node.first_spelling; s < node.end_spelling; ++s) {
      const std::vector<int>& symbols = spellings[s].symbols;
      if (symbols.size() == depth) {
        ++node.num_endings;
      } else if (node.num_children > 0 && nodes_.back().symbol == symbols[depth]) {
        ++nodes_.back().end_spelling;
      } else {
        ++node.num_children;
        nodes_.push_back({symbols[depth], s, s + 1});
        depths.push_back(depth + 1);
      }
    }
    nodes_[n] = node;
  }
}

void SearchGraph::ListSuccessors(const Grammar& grammar, const std::vector<Spelling>& spellings) {
  std::vector<std::vector<int>> spellings_of(grammar.vocabulary.Size());
  for (int s = 0; s < std::ssize(spellings); ++s) spellings_of[spellings[s].word].push_back(s);
  std::size_t total = 0;
  for (const Grammar::Arc& arc : grammar.arcs) total += spellings_of[arc.word].size();
  if (total > std::numeric_limits<int>::max())
    Fail("the n-grams have {} pronunciations, which are too many", total);
  successors_.reserve(total);

  states_ = grammar.states;
  for (int state = 0; state < std::ssize(states_); ++state) {
    const int first = static_cast<int>(successors_.size());
    for (const Grammar::Arc& arc : grammar.ArcsOf(state)) {
      for (const int s : spellings_of[arc.word])
        successors_.push_back({s, arc.next, arc.score + spellings[s].score});
    }
    std::ranges::sort(std::span(successors_).subspan(first), {}, &Successor::spelling);
    const int backoff = states_[state].backoff;
    float best = backoff == Grammar::kNoState ? Grammar::kImpossible
                                              : states_[state].backoff_score + best_scores_[backoff];
    for (const Successor& successor : std::span(successors_).subspan(first))
      best = std::max(best, successor.score);
    best_scores_.push_back(best);
    states_[state].first_arc = first;
    states_[state].num_arcs = static_cast<int>(successors_.size()) - first;
  }
}

std::span<const SearchGraph::Successor> SearchGraph::Successors(int state, const Node& node) const {
  const auto all = std::span(successors_).subspan(states_[state].first_arc, states_[state].num_arcs);
  const auto first = std::ranges::lower_bound(all, node.first_spelling, {}, &Successor::spelling);
  return {first, std::ranges::lower_bound(first, all.end(), node.end_spelling, {}, &Successor::spelling)};
}

}  // namespace senone
