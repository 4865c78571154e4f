#pragma once

#include <span>
#include <vector>

namespace senone {

// Fails unless the counts are a distribution, but for their scale.
double TotalOfCounts(std::span<const float> counts);

// scale * log(count / total) for each class. A class whose share is below `floor` gets a huge value in
// place of the logarithm, so that the decoder never picks it.
std::vector<float> LogPriors(std::span<const float> counts, float scale, float floor);

// Counts start from this, as those of Kaldi's analyze-counts do.
constexpr float kCountOfUnseenClass = 0.5F;

// A network never learns how rare a class that it has not seen is, so division by so small a prior would make
// that class win. Such classes get the mean count of the others.
std::vector<float> WithUnseenClassesNeutral(std::vector<float> counts);

// A network that was trained further holds priors somewhere between those of its old and its new data. A
// class that the new data lacks keeps its count. The others share their old total by the mean of their old
// and new proportions, which is never below half of either, so no class gains much from its prior.
std::vector<float> CountsAfterFurtherTraining(std::span<const float> before, std::span<const float> now);

}  // namespace senone
