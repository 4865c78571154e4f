// Block-wise model update filtering (Chen and Huo, ICASSP 2016), element by element; see
// train/block_filter.h.
#pragma once

#include "cumatrix/weight_view.h"

namespace senone {

// What a rank puts into the mean over ranks: its share of how far its weights have come from the block's
// start.
struct WeighProgress {
  WeightView weights;
  MatrixView<const float> start;
  float share;
  MatrixView<float> out;

  NNET_INLINE void operator()(int r, int c) const { out(r, c) = share * (weights(r, c) - start(r, c)); }
};

// With G the mean progress, the filtered step is D = momentum D + G. The model moves by D, and the ranks
// start the next block from a further momentum D ahead of it, as in Nesterov's method. The last start was
// ahead too, so the new one is at start + G + momentum D.
struct FilterProgress {
  MatrixView<const float> progress;
  float momentum;
  MatrixView<float> step, start;
  WeightView weights;  // Set to the new start.

  NNET_INLINE void operator()(int r, int c) const {
    step(r, c) = momentum * step(r, c) + progress(r, c);
    start(r, c) += progress(r, c) + momentum * step(r, c);
    weights.Set<1>(r, c, {{start(r, c)}});
  }
};

// weights = start - back * step.
struct SetOffFrom {
  MatrixView<const float> start, step;
  float back;
  WeightView weights;

  NNET_INLINE void operator()(int r, int c) const {
    weights.Set<1>(r, c, {{start(r, c) - back * step(r, c)}});
  }
};

}  // namespace senone
