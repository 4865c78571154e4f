// The formulas of the rarer components, each of which looks at one frame.
#pragma once

#include "cumatrix/batch.h"
#include "cumatrix/ops/row_ops.h"

namespace senone {

// Element-wise operations.

// out = in where test > threshold, and else 0.
template <class T>
struct KeepWhereAbove {
  MatrixView<const T> in, test;
  float threshold;
  MatrixView<T> out;

  NNET_INLINE void operator()(int r, int c) const {
    const float value = in(r, c);
    out(r, c) = test(r, c) > threshold ? value : 0.0F;
  }
};

// out(r, :) = factors(r, 0) * in(r, :) + addend(r, :). The addend may be absent, or `out`.
template <class T>
struct ScaleRows {
  MatrixView<const T> in, factors, addend;
  MatrixView<T> out;

  NNET_INLINE void operator()(int r, int c) const {
    out(r, c) = factors(r, 0) * in(r, c) + (addend ? float{addend(r, c)} : 0.0F);
  }
};

// out = ln x or, given dy, its derivative dy / x. Padding, where x may be 0, gets 0.
template <class T>
struct Logarithm {
  const StepValues* step;
  MatrixView<const T> x, dy;
  MatrixView<T> out;
  const FrameRef* rows = nullptr;  // Set by Prepare.

  NNET_INLINE void Prepare() { rows = step->rows; }
  NNET_INLINE void operator()(int r, int c) const {
    const float value = dy ? dy(r, c) / x(r, c) : Ln(x(r, c));
    out(r, c) = rows[r].position.IsFrame() ? value : 0.0F;
  }
};

// Row operations.

// out(r, 0) = scale * the dot product of the two rows r.
template <class T>
struct RowDot {
  MatrixView<const T> a, b;
  float scale;
  MatrixView<T> out;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const float dot = team.Reduce(Reducer::kSum, a.cols, [&](int c) { return a(r, c) * b(r, c); });
    if (team.Leads()) out(r, 0) = scale * dot;
  }
};

// out = x / |x| or, given dy, its derivative (dy - x (x . dy) / |x|^2) / |x|. Both are 0 where x is.
template <class T>
struct LengthNormRow {
  MatrixView<const T> x, dy;
  MatrixView<T> out;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const float squares =
        team.ReduceValues(Reducer::kSum, &x(r, 0), x.cols, [](float value) { return value * value; });
    const float scale = squares == 0 ? 0 : 1 / std::sqrt(squares);
    if (!dy) return team.MapValues(&x(r, 0), x.cols, &out(r, 0), [&](float value) { return value * scale; });
    const float along =
        scale * team.Reduce(Reducer::kSum, x.cols, [&](int c) { return x(r, c) * dy(r, c); }) * scale;
    team.ForEach(x.cols, [&](int c) { out(r, c) = (dy(r, c) - x(r, c) * along) * scale; });
  }
};

// Adds the entropy of x, -sum(x ln max(x, 1e-20)), to each element of `out`. Given dy, it adds the derivative
// of that step, -sum(dy) (ln x + 1), to the derivative `out`.
template <class T>
struct AddEntropyRow {
  MatrixView<const T> x, dy;
  MatrixView<T> out;

  NNET_INLINE static float FlooredLn(float p) { return Ln(p < kProbabilityFloor ? kProbabilityFloor : p); }

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    if (!dy) {
      const float entropy =
          team.ReduceValues(Reducer::kSum, &x(r, 0), x.cols, [](float p) { return -p * FlooredLn(p); });
      return team.ForEach(out.cols, [&](int c) { out(r, c) = out(r, c) + entropy; });
    }
    const float total =
        team.ReduceValues(Reducer::kSum, &dy(r, 0), dy.cols, [](float value) { return value; });
    team.ForEach(x.cols, [&](int c) {
      const float p = x(r, c);
      out(r, c) = out(r, c) - total * (FlooredLn(p) + (p < kProbabilityFloor ? 0.0F : 1.0F));
    });
  }
};

// Makes a row of weights a distribution: none below 0, and a sum of 1. If none is above 0, all become equal.
struct NormalizeWeights {
  MatrixView<float> weights;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const auto floored = [&](int c) { return weights(r, c) < 0 ? 0.0F : weights(r, c); };
    const float sum = team.Reduce(Reducer::kSum, weights.cols, floored);
    const float equal = 1 / static_cast<float>(weights.cols);
    team.ForEach(weights.cols, [&](int c) { weights(r, c) = sum == 0 ? equal : floored(c) / sum; });
  }
};

}  // namespace senone
