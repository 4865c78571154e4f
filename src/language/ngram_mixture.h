#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "language/ngrams.h"

namespace senone {

// One back-off model for the mean of some models' probabilities. It has the n-grams of all, except those with
// a word that is not wanted. Sentence markers are always kept.
Ngrams MixNgrams(std::span<const Ngrams> models, const std::function<bool(std::string_view)>& is_wanted);

// Gives each of the words that the model lacks in any letter case a unigram. With V words before and N new
// ones, its probability is 1 / (V + 10 N): at most that of an average word, and under a tenth for all.
void AddUnigrams(std::span<const std::string> words, Ngrams& ngrams);

}  // namespace senone
