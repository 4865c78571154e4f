// The criteria that sum over paths: CTC, and lattice-free MMI. They differ only in their graphs.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "nnet/criterion.h"

namespace senone {

struct GraphObjective {
  struct Errors {
    int edits, phones;
  };
  // Is told how an utterance fared in scoring: its loss for each output frame, and the likeliest phones,
  // without silence. It returns how far those are from the transcript.
  using Judge = std::function<Errors(int utterance, double loss, std::span<const int> phones)>;

  std::vector<std::int32_t> denominator;  // As GraphView reads it, in LeakyArithmetic. Empty for CTC.
  std::vector<int> phone_of_output;       // Phone 0 is silence.
  Judge judge;
};

// Each UtteranceRef has its numerator, in LogArithmetic. The objective must outlast the result.
template <class T>
std::unique_ptr<Criterion<T>> MakeGraphCriterion(Device& device, const GraphObjective& objective);

}  // namespace senone
