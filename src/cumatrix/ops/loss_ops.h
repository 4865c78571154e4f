// Row operations that give a frame's loss and its derivative in one pass.
#pragma once

#include "cumatrix/batch.h"
#include "cumatrix/ops/row_ops.h"

namespace senone {

// Weighted sums over frames. Each row of a batch adds to totals of its own, so there are no atomics.
struct LossTotals {
  double loss = 0;            // For xent, the cross-entropy itself.
  double target_entropy = 0;  // xent only.
  double correct = 0;         // xent only: frames whose largest output and largest target coincide.
  double weight = 0;

  NNET_INLINE void operator+=(const LossTotals& other) {
    loss += other.loss;
    target_entropy += other.target_entropy;
    correct += other.correct;
    weight += other.weight;
  }
};

// The frame with only those of its targets whose ids are from `first` up to `end`.
NNET_INLINE FrameRef WithTargetsIn(FrameRef frame, int first, int end) {
  const auto count_below = [&](int id) {
    int low = 0, high = frame.num_targets;
    while (low < high) {
      const int middle = (low + high) / 2;
      if (frame.targets[middle].id < id) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  };
  const int skipped = count_below(first);
  frame.num_targets = count_below(end) - skipped;
  frame.targets += skipped;
  return frame;
}

// Columns and ids are those of the whole output, of which an operation may score a part.
template <class T>
struct LossRow {
  const StepValues* step;
  MatrixView<const T> x;
  MatrixView<T> dx;  // Absent when only the loss is wanted.
  LossTotals* totals;
  float task_weight = 1;  // Multiplies dx.

  // What does not count gets zeros by selection, as its input may be anything.
  template <class Team>
  NNET_INLINE void Silence(const Team& team, int r, int first, int n) const {
    if (dx) team.ForEach(n, [&](int c) { dx(r, first + c) = 0.0F; });
  }

  struct Score {
    float loss, entropy;
    float top_mass;
    bool correct;  // Whether the largest output has the largest target.
  };

  // With y the softmax of the n columns from `first` on, which hold the frame's targets t, and its weight w:
  // the loss is -sum(t log y), and dx = w (y sum(t) - t).
  template <class Team>
  NNET_INLINE Score CrossEntropy(const Team& team, int r, const FrameRef& frame, const RowSoftmax<T>& y,
                                 int first, int n) const {
    const Target* targets = frame.targets;
    const auto over_targets = [&](Reducer reducer, auto term) -> float {
      if (frame.num_targets == 1) return term(targets[0]);  // A hard label needs no teamwork.
      return team.Reduce(reducer, frame.num_targets, [&](int i) -> float { return term(targets[i]); });
    };
    const float mass = over_targets(Reducer::kSum, [](Target t) { return t.mass; });
    const float loss = over_targets(
        Reducer::kSum, [&](Target t) { return -t.mass * Ln(y[t.id - first] + kProbabilityFloor); });
    const float entropy =
        over_targets(Reducer::kSum, [](Target t) { return -t.mass * Ln(t.mass + kProbabilityFloor); });

    // Of equal values, the first counts as the largest. Ids are exact in a float.
    const float top_mass = over_targets(Reducer::kMax, [](Target t) { return t.mass; });
    const float top_id = over_targets(Reducer::kMin, [&](Target t) {
      return t.mass == top_mass ? static_cast<float>(t.id - first) : INFINITY;
    });
    const bool correct =
        y.x[static_cast<int>(top_id)] == y.max && top_id == team.Reduce(Reducer::kMin, n, [&](int c) {
          return y.x[c] == y.max ? static_cast<float>(c) : INFINITY;
        });

    if (const MatrixView<T> out = dx) {
      const float w = task_weight * frame.weight;
      team.MapValues(y.x, n, &out(r, first), [&](float value) { return w * mass * y.Of(value); });
      team.Sync();
      team.ForEach(frame.num_targets, [&](int i) {
        out(r, targets[i].id) = w * (mass * y[targets[i].id - first] - targets[i].mass);
      });
    }
    return {loss, entropy, top_mass, correct};
  }

  template <class Team>
  NNET_INLINE void Count(const Team& team, int r, const Score& score, float w) const {
    if (team.Leads()) totals[r] += {w * score.loss, w * score.entropy, score.correct ? w : 0, w};
  }
};

// Cross-entropy after one softmax over all columns.
template <class T>
struct SoftmaxCrossEntropy : LossRow<T> {
  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const FrameRef frame = this->step->rows[r];
    const int n = this->x.cols;
    // Before the frame is looked at, so that a GPU loads both at once.
    const RowSoftmax<T> y(team, &this->x(r, 0), n);
    if (frame.num_targets == 0 || frame.weight == 0) return this->Silence(team, r, 0, n);
    this->Count(team, r, this->CrossEntropy(team, r, frame, y, 0, n), frame.weight);
  }
};

// Cross-entropy after a softmax on each block of columns, edges[b] up to edges[b + 1]. A block with no target
// has no derivative. A frame is correct if the largest output of all the blocks has the largest target.
template <class T>
struct BlockCrossEntropy : LossRow<T> {
  const int* edges;
  int num_blocks;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const FrameRef frame = WithTargetsIn(this->step->rows[r], edges[0], edges[num_blocks]);
    if (frame.num_targets == 0 || frame.weight == 0)
      return this->Silence(team, r, edges[0], edges[num_blocks] - edges[0]);
    typename LossRow<T>::Score all{};
    float top_output = 0;
    int block_of_top_output = 0, block_of_top_mass = 0;
    for (int b = 0; b < num_blocks; ++b) {
      const int first = edges[b], n = edges[b + 1] - first;
      const RowSoftmax<T> y(team, &this->x(r, first), n);
      if (y.scale > top_output) {  // That is exp(max - max) * scale.
        top_output = y.scale;
        block_of_top_output = b;
      }
      const FrameRef here = WithTargetsIn(frame, first, first + n);
      if (here.num_targets == 0) {
        this->Silence(team, r, first, n);
        continue;
      }
      const auto score = this->CrossEntropy(team, r, here, y, first, n);
      all.loss += score.loss;
      all.entropy += score.entropy;
      if (score.top_mass > all.top_mass) {
        all.top_mass = score.top_mass;
        all.correct = score.correct;
        block_of_top_mass = b;
      }
    }
    all.correct = all.correct && block_of_top_mass == block_of_top_output;
    this->Count(team, r, all, frame.weight);
  }
};

// Over the n columns from `first` on, the loss is w |x - t|^2 / 2, and dx = w (x - t). A target that is not
// listed is 0.
template <class T>
struct SquaredError : LossRow<T> {
  int first, n;
  bool needs_target;  // Then a frame with none in these columns does not count.

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    FrameRef frame = this->step->rows[r];
    if (n < this->x.cols) frame = WithTargetsIn(frame, first, first + n);
    if (frame.weight == 0 || (needs_target && frame.num_targets == 0))
      return this->Silence(team, r, first, n);
    const auto error = [&](int c) { return this->x(r, first + c) - TargetOf(frame, c); };
    const float squares = team.Reduce(Reducer::kSum, n, [&](int c) { return error(c) * error(c); });
    const float w = this->task_weight * frame.weight;
    if (this->dx) team.ForEach(n, [&](int c) { this->dx(r, first + c) = w * error(c); });
    if (team.Leads()) this->totals[r] += {frame.weight * squares / 2, 0, 0, frame.weight};
  }

  NNET_INLINE float TargetOf(const FrameRef& frame, int c) const {
    if (frame.num_targets == n) return frame.targets[c].mass;
    const FrameRef only = WithTargetsIn(frame, first + c, first + c + 1);
    return only.num_targets == 0 ? 0 : only.targets[0].mass;
  }
};

}  // namespace senone
