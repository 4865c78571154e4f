#pragma once

#include <span>
#include <string>

#include "io/text_table.h"

namespace senone {

struct WordErrors {
  int insertions = 0, deletions = 0, substitutions = 0;

  int Total() const { return insertions + deletions + substitutions; }
};

// The fewest edits from one to the other. Ties fall as in Kaldi, so the three counts are compute-wer's too.
WordErrors CountWordErrors(std::span<const std::string> reference, std::span<const std::string> hypothesis);

// The three lines that `compute-wer --mode=all` prints: an utterance with no hypothesis has all its words
// deleted.
std::string WerReport(const TextTable& references, const TextTable& hypotheses);

}  // namespace senone
