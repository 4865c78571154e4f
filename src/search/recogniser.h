// Alignment and decoding of one utterance. Silence may stand before, between and after the words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/host_matrix.h"
#include "language/lexicon.h"
#include "language/units.h"
#include "search/viterbi.h"

namespace senone {

// Three states for each of the lexicon's phones.
Units ThreeStateUnits(const Lexicon& lexicon);

// The words are spelt as in the lexicon. Each returns a pdf for every frame, or none if the frames are too
// few for the words. A flat start shares the frames out equally, with silence at both ends if there is room.
std::vector<int> FlatStart(const Lexicon& lexicon, const Units& units, std::span<const std::string> words,
                           int frames);
std::vector<int> Align(const Lexicon& lexicon, const Units& units, std::span<const std::string> words,
                       const HostMatrix& log_likelihoods);

// Recognises any sequence of the lexicon's words. Each costs `word_penalty` in log-likelihood.
class WordLoop {
 public:
  WordLoop(const Lexicon& lexicon, double word_penalty);

  std::vector<std::string> Decode(const HostMatrix& log_likelihoods) const;

 private:
  int num_pdfs_;
  SearchGraph graph_;
};

}  // namespace senone
