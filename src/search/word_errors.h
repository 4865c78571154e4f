#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/text_table.h"

namespace senone {

struct WordErrors {
  int insertions = 0, deletions = 0, substitutions = 0;

  int Total() const { return insertions + deletions + substitutions; }
};

// The fewest edits from one to the other. Ties fall as in Kaldi, so the three counts are compute-wer's too.
WordErrors CountWordErrors(std::span<const std::string> reference, std::span<const std::string> hypothesis);

// One of those edits. An insertion has no word in the reference, and a deletion none in the hypothesis.
struct WordEdit {
  std::string reference, hypothesis;

  auto operator<=>(const WordEdit&) const = default;
};

// The edits that CountWordErrors counts, in order.
std::vector<WordEdit> ListWordErrors(std::span<const std::string> reference,
                                     std::span<const std::string> hypothesis);

// The three lines that `compute-wer --mode=all` prints: an utterance with no hypothesis has all its words
// deleted.
std::string WerReport(const TextTable& references, const TextTable& hypotheses);

// A line for each speaker, the worst first. Every reference needs a speaker.
std::string SpeakerReport(const TextTable& references, const TextTable& hypotheses, const TextTable& utt2spk);

// The commonest substitutions, deletions and insertions: up to `most` of each.
std::string CommonErrorsReport(const TextTable& references, const TextTable& hypotheses, int most);

}  // namespace senone
