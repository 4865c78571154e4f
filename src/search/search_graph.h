#pragma once

#include <span>
#include <string>
#include <vector>

#include "language/grammar.h"
#include "search/hmm_table.h"

namespace senone {

// One way to say a word.
struct Spelling {
  int word;                  // In a grammar's vocabulary.
  std::vector<int> symbols;  // At least one.
  float score = 0;           // The log probability of this pronunciation.
  std::string text;          // What stands for it in a result. If that is empty, it counts as a pause there.
};

// All that a search walks: the HMMs, a prefix tree of the spellings, and the grammar, which is applied on the
// fly. It is immutable, so threads may share it.
//
// Spellings are numbered in the order of their symbols. Those that pass through a node are then a range, and
// so are the successors of a grammar state that can be reached from that node.
class SearchGraph {
 public:
  static constexpr int kRoot = 0, kNoWord = -1;

  struct Node {
    int symbol;
    int first_spelling, end_spelling;
    int num_endings = 0;  // The first spellings of the range end here.
    int first_child = 0, num_children = 0;
  };

  // An arc of the grammar, for one spelling of its word.
  struct Successor {
    int spelling, next;
    float score;
  };

  // A word with no spelling cannot be recognised.
  SearchGraph(HmmTable hmms, const Grammar& grammar, std::vector<Spelling> spellings);

  const HmmTable& Hmms() const { return hmms_; }
  const Vocabulary& Words() const { return vocabulary_; }  // The spellings' texts.
  int WordOf(int spelling) const { return words_[spelling]; }
  const Node& NodeAt(int node) const { return nodes_[node]; }

  int Start() const { return start_; }
  float StartScore() const { return start_score_; }
  const Grammar::State& StateAt(int state) const { return states_[state]; }

  // No word that follows the state has a higher score than this.
  float BestScore(int state) const { return best_scores_[state]; }

  // The state's own successors whose spellings pass through the node, in their order.
  std::span<const Successor> Successors(int state, const Node& node) const;

 private:
  void BuildTree(const std::vector<Spelling>& spellings);
  void ListSuccessors(const Grammar& grammar, const std::vector<Spelling>& spellings);

  HmmTable hmms_;
  Vocabulary vocabulary_;
  std::vector<int> words_;  // For each spelling.
  std::vector<Node> nodes_;
  std::vector<Grammar::State> states_;  // Their arcs are in `successors_`.
  std::vector<Successor> successors_;
  std::vector<float> best_scores_;  // For each state.
  int start_;
  float start_score_;
};

}  // namespace senone
