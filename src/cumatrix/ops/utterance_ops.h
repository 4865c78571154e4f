// Row operations that sum over frames of the same utterance.
#pragma once

#include "cumatrix/ops/sequence_ops.h"

namespace senone {

// The transpose of SpliceFrames: a frame gathers the derivative from every place that it was copied to.
template <class T>
struct UnspliceFrames {
  static constexpr int kAtOnce = 4;  // A fixed number of terms lets the CPU vectorise along a row.

  const StepValues* step;
  BatchShape shape;
  const int* offsets;
  int num_offsets, stride;
  MatrixView<const T> d_out;
  MatrixView<T> d_in;

  struct Steps {
    int first, last;
  };

  // The frame u steps away copied this one if u = -offset; the first frame also served those with a lower u,
  // and the last those with a higher one.
  NNET_INLINE static Steps CopiedBy(const Reach& reach, int offset) {
    const int u = -offset;
    return {reach.back == 0 || u < -reach.back ? -reach.back : u,
            reach.ahead == 0 || u > reach.ahead ? reach.ahead : u};
  }

  // Adds the first `count` of the rows at `places` to row r, or with `anew` writes their sum there.
  template <class Team>
  NNET_INLINE void AddRows(const Team& team, int r, const Pack<const T*, kAtOnce>& places, int count,
                           bool anew) const {
    const bool aligned = d_out.IsAligned(8) && d_in.IsAligned(8) && d_in.cols % 8 == 0;
    team.ForEachWide(d_in.cols, aligned, [&]<int N>(int c) {
      Pack<float, N> sums{};
      const auto add = [&](const T* from, float factor) {
        const Pack<T, N> values = LoadPack<N>(from + c);
        for (int j = 0; j < N; ++j) sums[j] += factor * values[j];
      };
      if (!anew) add(&d_in(r, 0), 1);
      for (int i = 0; i < kAtOnce; ++i) add(places[i], i < count ? 1.0F : 0.0F);
      StorePack(&d_in(r, c), sums);
    });
  }

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const int t = r / shape.streams, stream = r % shape.streams;
    Pack<const T*, kAtOnce> places;  // The latest first. Only the first `waiting` of them count.
    for (int i = 0; i < kAtOnce; ++i) places[i] = &d_out(t / stride * shape.streams + stream, 0);
    int waiting = 0;
    bool started = false;
    const auto add_waiting = [&] {
      AddRows(team, r, places, waiting, !started);
      waiting = 0;
      started = true;
    };
    const Reach reach(step->rows, shape, r);
    for (int k = 0; k < num_offsets; ++k) {
      const auto [first, last] = CopiedBy(reach, offsets[k]);
      for (int at = first; at <= last; ++at) {
        if ((t + at) % stride != 0) continue;
        if (waiting == kAtOnce) add_waiting();
        for (int i = kAtOnce - 1; i > 0; --i) places[i] = places[i - 1];
        places[0] = &d_out((t + at) / stride * shape.streams + stream, k * d_in.cols);
        ++waiting;
      }
    }
    add_waiting();
  }
};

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

// Leaves each group's sum in its first row.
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

// Each frame gets scale * sum / (per_frame * the group's size + constant), and padding 0.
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
