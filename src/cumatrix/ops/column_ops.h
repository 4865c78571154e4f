// Element-wise operations that move, copy or pool columns, by tables on the device.
//
// A tall matrix has `parts` rows for each row of a wide one: row r * parts + p is part p of row r.
#pragma once

#include "cumatrix/matrix_view.h"

namespace senone {

// Element c of part p is column columns[p * tall.cols + c]. Without the table, the parts are slices.
template <class T>
struct GatherColumns {
  static constexpr int kPack = 8;
  static constexpr bool kReadsTables = true;

  MatrixView<const T> wide;
  const int* columns;
  int parts;
  MatrixView<T> tall;
  int run = 1;  // The columns come in runs of so many neighbours, each starting at a multiple of that.

  bool IsAligned(int n) const { return run % n == 0 && wide.IsAligned(n) && tall.IsAligned(n); }
  NNET_INLINE void operator()(int r, int c) const { Run<1>(r, c); }

  template <int N>
  NNET_INLINE void Run(int r, int c) const {
    const int at = r % parts * tall.cols + c;
    StoreAsIs(&tall(r, c), LoadPack<N>(&wide(r / parts, columns != nullptr ? columns[at] : at)));
  }
};

// Sets the parts of each row side by side. Its elements are those of `tall`.
template <class T>
struct JoinParts {
  MatrixView<const T> tall;
  int parts;
  MatrixView<T> wide;

  NNET_INLINE void operator()(int r, int c) const { wide(r / parts, r % parts * tall.cols + c) = tall(r, c); }
};

// List i is links[starts[i]] up to links[starts[i + 1]].
struct LinkLists {
  struct Link {
    int block, index;
  };

  const int* starts;
  const Link* links;
};

// The transpose of GatherColumns: list c has the part and the element of each copy of column c. Its element
// (group, c) is that column in kRows rows, as going through a list costs more than the sums do.
template <class T>
struct SumCopies {
  static constexpr int kRows = 4, kPack = 8;
  static constexpr bool kReadsTables = true;

  MatrixView<const T> tall;
  LinkLists copies;
  int parts;
  MatrixView<T> wide;
  int run = 1;  // As in GatherColumns.

  bool IsAligned(int n) const {
    return run % n == 0 && wide.cols % n == 0 && wide.IsAligned(n) && tall.IsAligned(n);
  }
  NNET_INLINE void operator()(int group, int c) const { Run<1>(group, c); }

  template <int N>
  NNET_INLINE void Run(int group, int c) const {
    const auto row = [&](int i) { return Clamp(group * kRows + i, 0, wide.rows - 1); };
    Pack<Pack<float, N>, kRows> sums{};
    for (int k = copies.starts[c]; k < copies.starts[c + 1]; ++k) {
      const LinkLists::Link link = copies.links[k];
      for (int i = 0; i < kRows; ++i) {
        const Pack<T, N> values = LoadPack<N>(&tall(row(i) * parts + link.block, link.index));
        for (int j = 0; j < N; ++j) sums[i][j] += values[j];
      }
    }
    for (int i = 0; i < kRows; ++i) StorePack(&wide(row(i), c), sums[i]);
  }
};

// A row operation on rows that are cut into blocks of `width` columns. Output block q is made from the input
// blocks in list q: from Rule::kStart, by Fold(so far, value, weight, row, output column, input column).
template <class T, class Rule>
struct PoolBlocks {
  static constexpr int kAtOnce = 4;  // A fixed number of terms lets the CPU vectorise along a block.

  MatrixView<const T> in;
  LinkLists lists;
  int width;
  Rule rule;
  MatrixView<T> out;

  // Its rows are numbered r * blocks + q. A column stays with one member of the team, so none has to wait.
  template <class Team>
  NNET_INLINE void operator()(const Team& team, int task) const {
    const int blocks = out.cols / width, r = task / blocks, q = task % blocks;
    const int begin = lists.starts[q], end = lists.starts[q + 1];
    team.ForEach(width, [&](int c) { out(r, q * width + c) = begin < end ? Rule::kStart : 0.0F; });
    for (int first = begin; first < end; first += kAtOnce) {
      Pack<int, kAtOnce> sources;
      Pack<float, kAtOnce> weights;
      for (int i = 0; i < kAtOnce; ++i) {
        const LinkLists::Link link = lists.links[first + i < end ? first + i : first];
        sources[i] = link.block * width;
        weights[i] = first + i < end ? rule.Weight(link.index) : 0.0F;
      }
      team.ForEach(width, [&](int c) {
        float result = out(r, q * width + c);
        for (int i = 0; i < kAtOnce; ++i)
          result = rule.Fold(result, in(r, sources[i] + c), weights[i], r, q * width + c, sources[i] + c);
        out(r, q * width + c) = result;
      });
    }
  }
};

struct WeightedSum {
  static constexpr float kStart = 0;

  const float* weights;  // A link has the index of its own.

  NNET_INLINE float Weight(int index) const { return weights[index]; }
  NNET_INLINE static float Fold(float sum, float value, float weight, int /*r*/, int /*to*/, int /*from*/) {
    return sum + weight * value;
  }
};

// NaN stays NaN, so that divergence is never hidden.
struct Largest {
  static constexpr float kStart = -INFINITY;

  NNET_INLINE static float Weight(int /*index*/) { return 1; }
  NNET_INLINE static float Fold(float max, float value, float /*weight*/, int /*r*/, int /*to*/,
                                int /*from*/) {
    return (value > max) | (value != value) ? value : max;
  }
};

// Max pooling's derivative: x gets dy from each pool whose maximum y it equals.
template <class T>
struct WhereLargest {
  static constexpr float kStart = 0;

  MatrixView<const T> x, y;

  NNET_INLINE static float Weight(int /*index*/) { return 1; }
  NNET_INLINE float Fold(float sum, float dy, float weight, int r, int to, int from) const {
    return sum + (float{x(r, to)} == float{y(r, from)} ? weight * dy : 0.0F);
  }
};

template <class T>
using SumBlocks = PoolBlocks<T, WeightedSum>;
template <class T>
using MaxOfBlocks = PoolBlocks<T, Largest>;
template <class T>
using DiffMaxOfBlocks = PoolBlocks<T, WhereLargest<T>>;

}  // namespace senone
