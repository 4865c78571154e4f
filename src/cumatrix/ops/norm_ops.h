// Batch normalisation. Column c belongs to channel c % channels, and a channel's statistics are over all its
// columns in all the frames of a batch. Padding does not count, and comes out as zeros.
//
// Each direction is a column reduction, a row operation for each channel, and one element-wise pass, which
// also does the work of a Dropout above, of a Bypass around, and of the slope of a Relu below.
#pragma once

#include "cumatrix/ops/element_ops.h"
#include "cumatrix/ops/reductions.h"

namespace senone {

// z = (x - centre) * scale. Each has a value for every column.
struct Standardizer {
  static constexpr float kVarianceFloor = 1e-3F;

  float *centre, *scale;

  NNET_INLINE void Set(int c, float mean, float variance) const {
    centre[c] = mean;
    scale[c] = 1 / std::sqrt((variance > 0 ? variance : 0) + kVarianceFloor);
  }
};

// An element-wise operation on one row, for scoring.
struct UseStoredMoments {
  const float *mean, *variance;
  int channels;
  Standardizer standardizer;

  NNET_INLINE void operator()(int /*r*/, int c) const {
    standardizer.Set(c, mean[c % channels], variance[c % channels]);
  }
};

// Terms of a column reduction: 1, d and d^2, where d is x less the first row. That pivot keeps the variance
// exact however far the mean is from 0.
template <class T>
struct MomentTerms {
  static constexpr int kSums = 3;

  MatrixView<const T> values;
  const StepValues* step;
  const FrameRef* rows = nullptr;  // Set by Prepare.

  template <int N>
  struct Fetched {
    Pack<T, N> values, pivots;
    float counts;
  };

  bool IsAligned(int n) const { return values.IsAligned(n); }
  NNET_INLINE void Prepare() { rows = step->rows; }

  template <int N>
  NNET_INLINE Fetched<N> Fetch(int r, int c) const {
    return {LoadPack<N>(&values(r, c)), LoadPack<N>(&values(0, c)), rows[r].position.IsFrame() ? 1.0F : 0.0F};
  }

  template <int N>
  NNET_INLINE Sums<kSums> Term(const Fetched<N>& fetched, int i) const {
    const float difference = fetched.values[i] - fetched.pivots[i];
    const float d = fetched.counts > 0 ? difference : 0.0F;
    return {{fetched.counts, d, d * d}};
  }
};

// What a column reduction left in parts, as it is seen from one channel.
template <int Count>
struct ChannelSums {
  MatrixView<const float> parts;  // Row part * Count + k has sum k of each column.
  int channels;

  // The total of term(column, sums) over the channel's columns and the parts.
  template <class Team, class Term>
  NNET_INLINE float Total(const Team& team, int channel, Term term) const {
    const int columns = parts.cols / channels;
    return team.Reduce(Reducer::kSum, parts.rows / Count * columns, [&](int i) {
      const int c = i % columns * channels + channel;
      Sums<Count> sums;
      for (int k = 0; k < Count; ++k) sums[k] = parts(i / columns * Count + k, c);
      return term(c, sums);
    });
  }

  template <class Team, class Body>
  NNET_INLINE void ForEachColumn(const Team& team, int channel, Body body) const {
    team.ForEach(parts.cols / channels, [&](int i) { body(i * channels + channel); });
  }
};

// A row operation for each channel. The stored statistics are running averages of the batches'.
template <class T>
struct SettleMoments {
  static constexpr float kNewShare = 0.05F;

  ChannelSums<3> sums;
  MatrixView<const T> x;
  const StepValues* step;
  Standardizer standardizer;
  float *stored_mean, *stored_variance;
  float* count;  // Of the values in a channel, for the backward pass.

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int channel) const {
    const float n = sums.Total(team, channel, [](int /*c*/, Sums<3> s) { return s[0]; });
    const float share = n > 0 ? 1 / n : 0;
    const float mean =
        share * sums.Total(team, channel, [&](int c, Sums<3> s) { return s[1] + s[0] * x(0, c); });
    const float variance = share * sums.Total(team, channel, [&](int c, Sums<3> s) {
      const float offset = x(0, c) - mean;
      return s[2] + offset * (2 * s[1] + s[0] * offset);
    });
    sums.ForEachColumn(team, channel, [&](int c) { standardizer.Set(c, mean, variance); });
    if (!team.Leads()) return;
    if (channel == 0) *count = n;
    if (n < 2) return;
    const float weight = Clamp(1 / step->update_number, kNewShare, 1.0F);
    stored_mean[channel] += weight * (mean - stored_mean[channel]);
    stored_variance[channel] += weight * (variance - stored_variance[channel]);
  }
};

// y = dropout(z) + addend_scale * addend.
template <class T>
struct Normalize {
  static constexpr int kPack = 8;

  MatrixView<const T> x, addend;
  float addend_scale;
  Standardizer standardizer;
  DropMask dropout;
  const StepValues* step;
  MatrixView<T> y;
  const FrameRef* rows = nullptr;  // Set by Prepare.

  bool IsAligned(int n) const { return x.IsAligned(n) && addend.IsAligned(n) && y.IsAligned(n); }
  NNET_INLINE void Prepare() {
    rows = step->rows;
    dropout.Prepare();
  }
  NNET_INLINE void operator()(int r, int c) const { Run<1>(r, c); }

  template <int N>
  NNET_INLINE void Run(int r, int c) const {
    const Pack<T, N> in = LoadPack<N>(&x(r, c));
    Pack<T, N> added{};
    if (addend) added = LoadPack<N>(&addend(r, c));
    const Pack<float, N> centre = LoadPack<N>(standardizer.centre + c),
                         scale = LoadPack<N>(standardizer.scale + c);
    const bool is_frame = rows[r].position.IsFrame();
    Pack<float, N> out;
    for (int i = 0; i < N; ++i) {
      const float value = dropout(r, c + i, (in[i] - centre[i]) * scale[i]) + addend_scale * added[i];
      out[i] = is_frame ? value : 0.0F;
    }
    StorePack(&y(r, c), out);
  }
};

// Terms of a column reduction: dz and dz (x - centre), where dz = dropout(dy). Padding has dy = 0.
template <class T>
struct SlopeTerms {
  static constexpr int kSums = 2;

  MatrixView<const T> values, x;  // The first is dy.
  const float* centre;
  DropMask dropout;

  template <int N>
  struct Fetched {
    Pack<T, N> dy, x;
    Pack<float, N> centre;
    int r, c;
  };

  bool IsAligned(int n) const { return values.IsAligned(n) && x.IsAligned(n); }
  NNET_INLINE void Prepare() { dropout.Prepare(); }

  template <int N>
  NNET_INLINE Fetched<N> Fetch(int r, int c) const {
    return {LoadPack<N>(&values(r, c)), LoadPack<N>(&x(r, c)), LoadPack<N>(centre + c), r, c};
  }

  template <int N>
  NNET_INLINE Sums<kSums> Term(const Fetched<N>& fetched, int i) const {
    const float dz = dropout(fetched.r, fetched.c + i, fetched.dy[i]);
    return {{dz, dz * (fetched.x[i] - fetched.centre[i])}};
  }
};

// What the batch's statistics take out of dz, for every column: mean(dz), and scale^2 mean(dz (x - centre)).
struct SlopeCorrection {
  float *constant, *along_x;
};

// A row operation for each channel.
struct SettleSlopes {
  ChannelSums<2> sums;
  const float *count, *scale;
  SlopeCorrection correction;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int channel) const {
    const float share = *count > 0 ? 1 / *count : 0;
    const float mean = share * sums.Total(team, channel, [](int /*c*/, Sums<2> s) { return s[0]; });
    const float along = share * sums.Total(team, channel, [](int /*c*/, Sums<2> s) { return s[1]; });
    sums.ForEachColumn(team, channel, [&](int c) {
      correction.constant[c] = mean;
      correction.along_x[c] = along * scale[c] * scale[c];
    });
  }
};

// dx = scale (dz - constant - along_x (x - centre)) where x > threshold, and else 0.
template <class T>
struct DiffNormalize {
  static constexpr int kPack = 8;

  MatrixView<const T> x, dy;
  Standardizer standardizer;
  SlopeCorrection correction;
  DropMask dropout;
  float threshold;  // 0 gives a Relu's slope, and minus infinity none.
  const StepValues* step;
  MatrixView<T> dx;
  const FrameRef* rows = nullptr;  // Set by Prepare.

  bool IsAligned(int n) const { return x.IsAligned(n) && dy.IsAligned(n) && dx.IsAligned(n); }
  NNET_INLINE void Prepare() {
    rows = step->rows;
    dropout.Prepare();
  }
  NNET_INLINE void operator()(int r, int c) const { Run<1>(r, c); }

  template <int N>
  NNET_INLINE void Run(int r, int c) const {
    const Pack<T, N> in = LoadPack<N>(&x(r, c)), above = LoadPack<N>(&dy(r, c));
    const Pack<float, N> centre = LoadPack<N>(standardizer.centre + c),
                         scale = LoadPack<N>(standardizer.scale + c),
                         constant = LoadPack<N>(correction.constant + c),
                         along = LoadPack<N>(correction.along_x + c);
    const float lowest = rows[r].position.IsFrame() ? threshold : INFINITY;
    Pack<float, N> out;
    for (int i = 0; i < N; ++i) {
      const float value =
          scale[i] * (dropout(r, c + i, above[i]) - constant[i] - along[i] * (in[i] - centre[i]));
      out[i] = in[i] <= lowest ? 0.0F : value;
    }
    StorePack(&dx(r, c), out);
  }
};

}  // namespace senone
