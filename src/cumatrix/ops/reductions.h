// The one generic reduction: a reducer, folded over a row by a team or down columns by the back end.
#pragma once

#include <array>
#include <cstdint>

#include "cumatrix/ops/epilogues.h"

namespace senone {

enum class Reducer : std::uint8_t { kSum, kMin, kMax };

NNET_INLINE float Neutral(Reducer reducer) {
  if (reducer == Reducer::kSum) return 0;
  return reducer == Reducer::kMin ? INFINITY : -INFINITY;
}

// Min and max pass over NaN.
NNET_INLINE float Combine(Reducer reducer, float so_far, float value) {
  if (reducer == Reducer::kSum) return so_far + value;
  if (reducer == Reducer::kMin) return value < so_far ? value : so_far;
  return value > so_far ? value : so_far;
}

// A column reduction may form several results at once, from one reading of its matrices.
template <int Count>
using Sums = std::array<float, Count>;

// What is reduced: the elements of a matrix, or their products with those of another.
template <class T, class Factor = T>
struct Terms {
  static constexpr int kSums = 1;

  MatrixView<const T> values;
  MatrixView<const Factor> factors = {};

  template <int N>
  struct Fetched {
    Pack<T, N> values;
    Pack<Factor, N> factors;
  };

  bool IsAligned(int n) const { return values.IsAligned(n) && factors.IsAligned(n); }

  // In two halves, as an epilogue is.
  template <int N>
  NNET_INLINE Fetched<N> Fetch(int r, int c) const {
    Fetched<N> fetched{LoadPack<N>(&values(r, c)), {}};
    if (factors) fetched.factors = LoadPack<N>(&factors(r, c));
    return fetched;
  }

  template <int N>
  NNET_INLINE Sums<kSums> Term(const Fetched<N>& fetched, int i) const {
    return {fetched.values[i] * (factors ? float{fetched.factors[i]} : 1.0F)};
  }
};

// Reduces each run of `rows_per_part` rows to one: sum k of part p of column c goes to the epilogue as
// (p * Source::kSums + k, c).
template <class Source, class Epilogue>
struct ReduceColumns {
  Reducer reducer;
  Source terms;
  int rows_per_part;
  Epilogue epilogue;

  NNET_INLINE void Prepare() {
    senone::Prepare(terms);
    senone::Prepare(epilogue);
  }
};

// A row operation (see row_ops.h): out(r, 0) = scale * the reduction of row r.
struct ReduceRow {
  Reducer reducer;
  MatrixView<const float> in;
  float scale;
  MatrixView<float> out;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const float result = team.Reduce(reducer, in.cols, [&](int c) { return in(r, c); });
    if (team.Leads()) out(r, 0) = scale * result;
  }
};

}  // namespace senone
