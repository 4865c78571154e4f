// Sums over the paths of a graph, as plain float64 loops that share no arithmetic with the engine.
#pragma once

#include <span>

#include "language/hmm_graph.h"
#include "support/matrices.h"

namespace senone::reference {

struct PathSum {
  double log_total;
  Matrix64 posteriors;  // Of each output in each frame.
};

Matrix64 LogSoftmax(const Matrix64& x);

// `scores` has a row of logarithms for each frame. After each frame, the last too, a path may jump from any
// state to any state, with the latter's leak as its weight.
PathSum SumOverPaths(const HmmGraph& graph, const Matrix64& scores);

// The same total, from one path after another.
double LogTotalByEnumeration(const HmmGraph& graph, const Matrix64& scores);

// CTC by its definition: the logarithm of the sum over all sequences of outputs that are left as these labels
// when repeats are merged and then the blanks, output 0, are dropped.
double CtcByEnumeration(std::span<const int> labels, const Matrix64& scores);

// The graph of Graves et al. (2006), with a blank before, between and after the labels.
HmmGraph TextbookCtcGraph(std::span<const int> labels);

}  // namespace senone::reference
