#include "search/viterbi.h"

#include <algorithm>
#include <limits>

namespace senone {
namespace {

constexpr double kUnreached = -std::numeric_limits<double>::infinity();

class Trellis {
 public:
  explicit Trellis(const SearchGraph& graph) : graph_(graph), junctions_(graph.num_junctions, kUnreached) {
    for (const SearchGraph::Chain& chain : graph.chains) {
      first_state_.push_back(states_.size());
      states_.resize(states_.size() + chain.pdfs.size(), kUnreached);
    }
    junctions_.front() = 0;
  }

  void Advance(std::span<const float> log_likelihoods) {
    Choices& choices = frames_.emplace_back(
        Choices{std::vector<bool>(states_.size()), std::vector<std::size_t>(junctions_.size())});
    std::vector<double> reached(junctions_.size(), kUnreached);
    for (std::size_t c = 0; c < graph_.chains.size(); ++c) {
      const SearchGraph::Chain& chain = graph_.chains[c];
      double entering = junctions_[chain.from] - chain.cost;
      std::size_t state = first_state_[c];
      for (const int pdf : chain.pdfs) {
        const double staying = states_[state];
        choices.entered[state] = entering > staying;
        states_[state++] = std::max(entering, staying) + log_likelihoods[pdf];
        entering = staying;
      }
      if (states_[state - 1] > reached[chain.to]) {
        reached[chain.to] = states_[state - 1];
        choices.chain_into[chain.to] = c;
      }
    }
    junctions_ = std::move(reached);
  }

  std::optional<BestPath> TraceBack() const {
    if (junctions_.back() == kUnreached) return std::nullopt;
    BestPath path{std::vector<int>(frames_.size()), {}, junctions_.back()};
    int junction = graph_.num_junctions - 1;
    for (std::size_t t = frames_.size(); t > 0;) {
      const std::size_t c = frames_[t - 1].chain_into[junction];
      const SearchGraph::Chain& chain = graph_.chains[c];
      for (std::size_t left = chain.pdfs.size(); left > 0;) {
        path.pdfs[--t] = chain.pdfs[left - 1];
        if (frames_[t].entered[first_state_[c] + left - 1]) --left;
      }
      if (!chain.word.empty()) path.words.push_back(chain.word);
      junction = chain.from;
    }
    std::ranges::reverse(path.words);
    return path;
  }

 private:
  // How the best paths got through one frame.
  struct Choices {
    std::vector<bool> entered;            // For each state: whether this was its first frame.
    std::vector<std::size_t> chain_into;  // For each junction.
  };

  const SearchGraph& graph_;
  std::vector<std::size_t> first_state_;    // For each chain.
  std::vector<double> states_, junctions_;  // The best scores after the latest frame.
  std::vector<Choices> frames_;
};

}  // namespace

std::optional<BestPath> Viterbi(const SearchGraph& graph, const HostMatrix& log_likelihoods) {
  Trellis trellis(graph);
  for (int t = 0; t < log_likelihoods.rows; ++t) trellis.Advance(log_likelihoods.Row(t));
  return trellis.TraceBack();
}

}  // namespace senone
