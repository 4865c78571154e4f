// The one search, behind both decoding and alignment.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "base/host_matrix.h"
#include "base/index_table.h"
#include "search/look_ahead.h"
#include "search/search_graph.h"
#include "search/traceback.h"

namespace senone {

// A path's score is the sum of its frames' scaled scores and its grammar's and pronunciations' log
// probabilities, less the penalty for each word, plus the log odds of silence for each pause.
struct SearchOptions {
  static constexpr float kNoBeam = std::numeric_limits<float>::infinity();

  float beam = kNoBeam;  // Paths that are further below the best one are dropped.
  int max_active = 7000;
  float acoustic_scale = 1;
  float word_penalty = 0;
  float silence_probability = 0.5;  // At most a half, at which a pause costs nothing.
  bool trace_states = false;        // For the times of phones, and the output of each frame.
};

struct SearchResult {
  Hypothesis hypothesis;
  // Whether the path ends where the grammar lets it. If none did, it is the best one's finished words.
  bool is_complete = false;
  double score = 0;
};

// A time-synchronous Viterbi beam search by token passing. One thread uses it, for one utterance after
// another. Silence may stand before the words, and between and after them if the units allow that.
class Search {
 public:
  // The graph must outlive it.
  Search(const SearchGraph& graph, const SearchOptions& options);

  // Takes a frame's log-likelihoods, which must be finite: one for each output.
  void Advance(std::span<const float> scores);
  void Advance(const HostMatrix& frames);

  int NumFrames() const { return frame_; }
  int NumActive() const { return static_cast<int>(active_.size()); }
  int NumBackPointers() const { return traceback_.Size(); }

  // Of the best path: whether it is in a pause; and if it is in CTC's blanks after a phone, their first
  // frame.
  bool IsInPause() const { return !active_.empty() && active_.front().node == kPause; }
  std::optional<int> StartOfBlanks() const;

  // What no later frame can change, and has not been taken before.
  Hypothesis TakeSettled() { return traceback_.TakeSettled(); }

  // What the best path so far has after the settled part.
  Hypothesis Unsettled() const {
    return traceback_.Unsettled(active_.empty() ? Trail{} : active_.front().trail);
  }

  // Ends the utterance, gives all of it that has not been taken, and starts the next one.
  SearchResult Finish();

 private:
  static constexpr int kPause = -1, kUnexpanded = -1;

  // The best path into an HMM state of a node, in a state of the grammar. A token between two words has the
  // next phone's context as its `node`, and the output that is barred as its `hmm_state`.
  struct Token {
    int state, node, hmm_state;
    float score;  // With the look-ahead, and relative to `offset_`.
    Trail trail = {};
    int entered = 0;  // The frame at which it came into the HMM state.
    int expansion = kUnexpanded;
  };

  // Tokens, of which those in the same place merge.
  struct TokenSet {
    std::vector<Token> tokens;
    IndexTable places;

    void Add(const Token& token, const Traceback& traceback);
    void Clear();
  };

  void Start();
  void TakeScores(std::span<const float> scores);
  void Propose(const Token& token);
  bool IsWorthExpanding(const Token& token) const;
  void Extend(Token& token);
  Trail TrailAfter(const Token& token);
  float PauseScore(int context) const;
  void EndWordOrPause(Token& token, const Trail& trail, float least_score, float least_to_pause);
  void EnterBranches(int expansion, int context, int barred, float score, const Trail& trail);
  void StartWordOrPause(const Token& boundary);
  int ExpansionOf(Token& token);
  void Prune();
  void CollectBackPointers();

  const SearchGraph& graph_;
  const HmmTable& hmms_;
  SearchOptions options_;
  float log_odds_of_pause_;
  LookAhead look_ahead_;
  Traceback traceback_;

  int frame_ = 0, next_collection_ = 0;
  double offset_ = 0;
  std::vector<Token> active_;  // After the latest frame, the best first.
  TokenSet next_, boundaries_;

  // Of the frame in hand.
  std::vector<float> scores_;        // Scaled, and with 0 as the highest.
  std::vector<float> best_entries_;  // For each context, the highest score with which a phone can start.
  float beam_ = 0, cutoff_ = 0;
};

// Fails unless a frame of this many scores fits the HMMs.
void RequireOutputs(const HmmTable& hmms, std::size_t scores);

}  // namespace senone
