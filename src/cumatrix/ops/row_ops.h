// Operations that need a whole row. A back end calls op(team, r) for each row. The team is one thread with
// vector lanes on the CPU, and a block of threads on the GPU. It offers:
//   ForEach(n, f)           calls f(i) once for each i < n;
//   ForEachWide(n, aligned, f)
//                           calls f<N>(i) for runs of N; on a GPU, N is 8 if the caller's rows are so
//                           aligned;
//   Reduce(reducer, n, f)   gives every member the reduction of f(i);
//   ReduceValues(reducer, x, n, f), MapValues(x, n, out, f)
//                           do the same with f(x[i]), and set out[i] = f(x[i]), in wide accesses;
//   Sync()                  orders the writes before it and after it;
//   Leads()                 is true for one member.
#pragma once

#include "cumatrix/ops/reductions.h"

namespace senone {

// softmax(x)[c] = exp(x[c] - max) * scale.
template <class T>
struct RowSoftmax {
  const T* x;
  float max, scale;

  template <class Team>
  NNET_INLINE RowSoftmax(const Team& team, const T* row, int n)
      : x(row),
        max(team.ReduceValues(Reducer::kMax, row, n, [](float value) { return value; })),
        scale(1 / team.ReduceValues(Reducer::kSum, row, n, [&](float value) { return Exp(value - max); })) {}

  NNET_INLINE float Of(float value) const { return Exp(value - max) * scale; }
  NNET_INLINE float operator[](int c) const { return Of(x[c]); }
};

template <class T>
struct SoftmaxRow {
  MatrixView<const T> x;
  MatrixView<T> y;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const RowSoftmax<T> softmax(team, &x(r, 0), x.cols);
    team.MapValues(&x(r, 0), x.cols, &y(r, 0), [&](float value) { return softmax.Of(value); });
  }
};

// The softmax's Jacobian: dx = y * (dy - sum(y * dy)).
template <class T>
struct DiffSoftmaxRow {
  MatrixView<const T> y, dy;
  MatrixView<T> dx;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const float mean = team.Reduce(Reducer::kSum, y.cols, [&](int c) { return y(r, c) * dy(r, c); });
    team.ForEach(y.cols, [&](int c) { dx(r, c) = y(r, c) * (dy(r, c) - mean); });
  }
};

// (x[c] - mean) / deviation, over one row.
template <class T>
struct RowStandardized {
  static constexpr float kVarianceFloor = 1e-5F;

  const T* x;
  float mean, scale;

  template <class Team>
  NNET_INLINE RowStandardized(const Team& team, const T* row, int n) : x(row) {
    const auto count = static_cast<float>(n);
    mean = team.ReduceValues(Reducer::kSum, row, n, [](float value) { return value; }) / count;
    const float squares = team.ReduceValues(Reducer::kSum, row, n,
                                            [&](float value) { return (value - mean) * (value - mean); });
    scale = 1 / std::sqrt(squares / count + kVarianceFloor);
  }

  NNET_INLINE float operator[](int c) const { return (x[c] - mean) * scale; }
};

template <class T>
struct LayerNormRow {
  MatrixView<const T> x;
  const float *gain, *bias;
  MatrixView<T> y;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const RowStandardized<T> z(team, &x(r, 0), x.cols);
    team.ForEach(x.cols, [&](int c) { y(r, c) = z[c] * gain[c] + bias[c]; });
  }
};

// With z the standardised x and dz = dy * gain: dx = (dz - mean(dz) - z * mean(dz * z)) / deviation.
template <class T>
struct DiffLayerNormRow {
  MatrixView<const T> x, dy;
  const float* gain;
  MatrixView<T> standardized, dx;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const RowStandardized<T> z(team, &x(r, 0), x.cols);
    const auto dz = [&](int c) { return dy(r, c) * gain[c]; };
    const auto count = static_cast<float>(x.cols);
    const float mean = team.Reduce(Reducer::kSum, x.cols, dz) / count;
    const float along_z = team.Reduce(Reducer::kSum, x.cols, [&](int c) { return dz(c) * z[c]; }) / count;
    team.ForEach(x.cols, [&](int c) {
      standardized(r, c) = z[c];
      dx(r, c) = (dz(c) - mean - z[c] * along_z) * z.scale;
    });
  }
};

// Shrinks each row that is longer than the limit.
struct LimitRowNorm {
  WeightView weights;
  float limit;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const float norm = std::sqrt(
        team.Reduce(Reducer::kSum, weights.whole.cols, [&](int c) { return weights(r, c) * weights(r, c); }));
    if (!(norm > limit)) return;
    team.ForEach(weights.whole.cols,
                 [&](int c) { weights.Set<1>(r, c, {{weights(r, c) * (limit / norm)}}); });
  }
};

// What Kaldi adds to a probability before it takes the logarithm.
constexpr float kProbabilityFloor = 1e-20F;

// The last step of a forward pass: out(r, :) = log(softmax(in(source_rows[r], :))) - log_priors, where each
// of the three is optional.
template <class T>
struct ScoreRow {
  MatrixView<const T> in;
  const int* source_rows;
  bool softmax, log;
  const float* log_priors;
  MatrixView<float> out;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const T* x = &in(source_rows[r], 0);
    const auto write = [&](auto score) {
      team.ForEach(in.cols,
                   [&](int c) { out(r, c) = score(c) - (log_priors != nullptr ? log_priors[c] : 0.0F); });
    };
    if (!softmax) return write([&](int c) { return log ? Ln(x[c] + kProbabilityFloor) : float{x[c]}; });
    const RowSoftmax<T> y(team, x, in.cols);
    write([&](int c) { return log ? Ln(y[c] + kProbabilityFloor) : y[c]; });
  }
};

}  // namespace senone
