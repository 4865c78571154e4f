// Element-wise operations for training with an update after every frame. A batch is one row, and the last
// frames' values stay in rings: frame t of an utterance is in row t modulo the ring's size.
#pragma once

#include "cumatrix/batch.h"
#include "cumatrix/matrix_view.h"

namespace senone {

// The row of the frame so many before the given one, for a lag below the size.
NNET_INLINE int RingRow(int frame, int lag, int size) { return (frame + size - lag) % size; }

// The present frame's error at the activation's input `lag` frames ago, from that at its output y.
NNET_INLINE float UnrolledError(int frame, int lag, Activation f, float diff_clip, float dy, float y) {
  const float d = Clip(dy, diff_clip) * Slope(f, y);
  return lag <= frame ? d : 0.0F;
}

// Puts the present frame's row into a ring.
struct Remember {
  const StepValues* step;
  MatrixView<const float> row;
  MatrixView<float> ring;
  int place = 0;  // Set by Prepare.

  NNET_INLINE void Prepare() { place = RingRow(step->rows[0].position.before, 0, ring.rows); }
  NNET_INLINE void operator()(int /*r*/, int c) const { ring(place, c) = row(0, c); }
};

// One step back in time. The error goes to `error` and into its ring.
struct UnrollError {
  const StepValues* step;
  int lag;
  Activation activation;
  float diff_clip;
  MatrixView<const float> dy;     // One row.
  MatrixView<const float> pasts;  // The ring of y(t - 1).
  MatrixView<float> error, errors;
  int frame = 0, place = 0, later_place = 0;  // Set by Prepare.

  NNET_INLINE void Prepare() {
    frame = step->rows[0].position.before;
    place = RingRow(frame, lag, errors.rows);
    later_place = RingRow(frame, lag - 1, errors.rows);
  }
  NNET_INLINE void operator()(int /*r*/, int c) const {
    errors(place, c) = error(0, c) =
        UnrolledError(frame, lag, activation, diff_clip, dy(0, c), pasts(later_place, c));
  }
};

}  // namespace senone
