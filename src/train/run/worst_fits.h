// The utterances that fit their transcripts worst. Those are usually mislabelled.
#pragma once

#include <span>
#include <vector>

#include "data/spoken_corpus.h"
#include "ranks/ranks.h"

namespace senone {

// Of the utterances that each rank has just scored, the worst first.
std::vector<Fit> WorstFits(const SpokenCorpus& corpus, std::span<const int> own, Ranks& ranks);

void LogWorstFits(std::span<const Fit> worst);

}  // namespace senone
