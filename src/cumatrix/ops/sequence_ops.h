// Element-wise operations that know where a row lies in its utterance.
#pragma once

#include "cumatrix/batch.h"
#include "cumatrix/matrix_view.h"

namespace senone {

// Makes the next of a queue of steps the current one. It has one element.
struct AdvanceStep {
  const StepValues** next;
  StepValues* current;

  NNET_INLINE void operator()(int /*r*/, int /*c*/) const { *current = *(*next)++; }
};

// Builds a batch from the corpus: splices each frame's neighbours, then scales and shifts each column.
// Element (row * num_offsets + k, c) is feature c at offset k. Padding becomes zeros.
template <class T>
struct GatherFrames {
  const StepValues* step;
  const int* offsets;
  int num_offsets, feature_dim;
  const float *scale, *shift;
  MatrixView<T> out;
  const FrameRef* rows = nullptr;  // Set by Prepare.

  NNET_INLINE void Prepare() { rows = step->rows; }
  NNET_INLINE void operator()(int r, int c) const {
    const int row = r / num_offsets, k = r % num_offsets, col = k * feature_dim + c;
    const Position at = rows[row].position;
    const float* const features = rows[row].features;
    const int offset = Clamp(offsets[k], -at.before, at.after);
    // Padding reads some other floats, as a branch would keep the CPU's loop scalar.
    const float* const frame = at.IsFrame() ? features + std::ptrdiff_t{offset} * feature_dim : scale;
    const float value = frame[c] * scale[col] + shift[col];
    out(row, col) = at.IsFrame() ? value : 0.0F;
  }
};

// How many time steps a row can reach either way without leaving its utterance or the batch.
struct Reach {
  int back, ahead;

  NNET_INLINE Reach(const FrameRef* rows, BatchShape shape, int row) {
    const Position at = rows[row].position;
    back = Clamp(at.before, 0, row / shape.streams);
    ahead = Clamp(at.after, 0, shape.steps - 1 - row / shape.streams);
  }
};

// The rows of the time steps that a stride keeps, which are its multiples, and a copy of the step that has
// these rows. Utterances must start at such steps. It is element-wise, on one column.
struct KeepStridedRows {
  const StepValues* step;
  int streams, stride;
  FrameRef* rows;
  StepValues* derived;

  NNET_INLINE void operator()(int r, int /*c*/) const {
    FrameRef frame = step->rows[r / streams * stride * streams + r % streams];
    if (frame.position.IsFrame())
      frame.position = {frame.position.before / stride, frame.position.after / stride};
    rows[r] = frame;
    if (r > 0) return;
    *derived = *step;
    derived->rows = rows;
    derived->last_step /= stride;
  }
};

// Frames at the given offsets side by side, for the time steps that the stride keeps. The edge frames repeat.
// Elements are numbered as in GatherFrames.
template <class T>
struct SpliceFrames {
  static constexpr int kPack = 8;

  const StepValues* step;
  BatchShape shape;  // The input's.
  const int* offsets;
  int num_offsets, stride;
  MatrixView<const T> in;
  MatrixView<T> out;

  bool IsAligned(int n) const { return in.IsAligned(n) && out.IsAligned(n) && in.cols % n == 0; }
  NNET_INLINE void operator()(int r, int c) const { Run<1>(r, c); }

  template <int N>
  NNET_INLINE void Run(int r, int c) const {
    const int row = r / num_offsets, k = r % num_offsets;
    const int centre = row + row / shape.streams * (stride - 1) * shape.streams;
    const Reach reach(step->rows, shape, centre);
    StoreAsIs(&out(row, k * in.cols + c),
              LoadPack<N>(&in(centre + Clamp(offsets[k], -reach.back, reach.ahead) * shape.streams, c)));
  }
};

// Copies the row at one end of each utterance to the same end or the other, and clears all other rows.
template <class T>
struct KeepOneEnd {
  const StepValues* step;
  BatchShape shape;
  bool from_first, to_first;
  MatrixView<const T> in;
  MatrixView<T> out;

  NNET_INLINE void operator()(int r, int c) const {
    const Reach reach(step->rows, shape, r);
    const float value = in(r + (from_first ? -reach.back : reach.ahead) * shape.streams, c);
    out(r, c) = step->rows[r].position.IsFrame() && (to_first ? reach.back : reach.ahead) == 0 ? value : 0.0F;
  }
};

// The state that a batch's streams start from: what they carried, or zero where an utterance begins.
template <class T>
struct ResumeState {
  const StepValues* step;
  MatrixView<const float> carried;
  MatrixView<T> state;

  NNET_INLINE void operator()(int s, int c) const {
    const float kept = carried(s, c);
    state(s, c) = step->rows[s].position.before > 0 ? kept : 0.0F;
  }
};

}  // namespace senone
