// The one search behind both alignment and decoding.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/host_matrix.h"

namespace senone {

// Junctions, which take no time, joined by chains of HMM states. A path runs from the first junction to the
// last, and spends a frame or more in every state of each chain that it takes. Staying and moving on cost the
// same.
struct SearchGraph {
  struct Chain {
    int from, to;
    std::vector<int> pdfs;  // One for each state; at least one.
    std::string word;       // May be empty.
    double cost = 0;
  };

  int num_junctions = 1;
  std::vector<Chain> chains;
};

struct BestPath {
  std::vector<int> pdfs;  // One for each frame.
  std::vector<std::string> words;
  double score = 0;  // The frames' log-likelihoods, less the chains' costs.
};

// Exact: nothing is pruned. There is no path if the frames are too few.
std::optional<BestPath> Viterbi(const SearchGraph& graph, const HostMatrix& log_likelihoods);

}  // namespace senone
