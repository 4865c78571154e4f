// Sums over the frames of each utterance in a batch.
#pragma once

#include "cumatrix/ops/sequence_ops.h"

namespace senone {

// The rows that are summed with a given one: those of its utterance, as far as the batch has them.
struct FrameGroups {
  struct Group {
    int first, count, stride;
  };

  const StepValues* step;
  BatchShape shape;
  bool whole_batch = false;  // Then all frames are one group.

  NNET_INLINE bool IsFrame(int row) const { return step->rows[row].position.IsFrame(); }
  NNET_INLINE Group Of(int row) const {
    if (whole_batch) return {0, shape.Rows(), 1};
    const Reach reach(step->rows, shape, row);
    return {row - reach.back * shape.streams, reach.back + 1 + reach.ahead, shape.streams};
  }
};

// A row operation that leaves each group's sum in its first row.
template <class T>
struct SumGroups {
  static constexpr int kAtOnce = 8;  // A fixed number of terms lets the CPU vectorise along a row.

  FrameGroups groups;
  MatrixView<const T> in;
  MatrixView<float> sums;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const FrameGroups::Group group = groups.Of(r);
    if (group.first != r) return;
    team.ForEach(in.cols, [&](int c) { sums(r, c) = 0; });
    for (int done = 0; done < group.count; done += kAtOnce) {
      Pack<int, kAtOnce> rows, counts;
      for (int i = 0; i < kAtOnce; ++i) {
        rows[i] = r + Clamp(done + i, 0, group.count - 1) * group.stride;
        counts[i] = done + i < group.count && groups.IsFrame(rows[i]) ? 1 : 0;
      }
      team.ForEach(in.cols, [&](int c) {
        float sum = 0;
        for (int i = 0; i < kAtOnce; ++i) sum += static_cast<float>(counts[i]) * in(rows[i], c);
        sums(r, c) += sum;
      });
    }
  }
};

// A row operation: each frame gets scale * sum / (per_frame * the group's size + constant), and padding 0.
template <class T>
struct SpreadSums {
  FrameGroups groups;
  MatrixView<const float> sums;
  float scale, per_frame, constant;
  MatrixView<T> out;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    if (!groups.IsFrame(r)) return team.ForEach(out.cols, [&](int c) { out(r, c) = 0.0F; });
    const FrameGroups::Group group = groups.Of(r);
    const float factor = scale / (per_frame * static_cast<float>(group.count) + constant);
    team.ForEach(out.cols, [&](int c) { out(r, c) = factor * sums(group.first, c); });
  }
};

}  // namespace senone
