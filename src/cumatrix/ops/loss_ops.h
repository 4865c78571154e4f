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

template <class T>
struct LossRow {
  const StepValues* step;
  MatrixView<const T> x;
  MatrixView<T> dx;  // Absent when only the loss is wanted.
  LossTotals* totals;

  // A row that does not count gets zeros by selection, as its input may be anything.
  template <class Team>
  NNET_INLINE void Silence(const Team& team, int r) const {
    if (dx) team.ForEach(x.cols, [&](int c) { dx(r, c) = 0.0F; });
  }
};

// With y = softmax(x), targets t and weight w: the loss is -w sum(t log y), and dx = w (y sum(t) - t).
template <class T>
struct SoftmaxCrossEntropy : LossRow<T> {
  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const FrameRef frame = this->step->rows[r];
    const int n = this->x.cols;
    const RowSoftmax<T> y(team, &this->x(r, 0),
                          n);  // Before the frame is looked at, so that a GPU loads both at once.
    if (frame.num_targets == 0 || frame.weight == 0) return this->Silence(team, r);

    const Target* targets = frame.targets;
    const auto over_targets = [&](Reducer reducer, auto term) -> float {
      if (frame.num_targets == 1) return term(targets[0]);  // A hard label needs no teamwork.
      return team.Reduce(reducer, frame.num_targets, [&](int i) -> float { return term(targets[i]); });
    };
    const float mass = over_targets(Reducer::kSum, [](Target t) { return t.mass; });
    const float loss =
        over_targets(Reducer::kSum, [&](Target t) { return -t.mass * Ln(y[t.id] + kProbabilityFloor); });
    const float entropy =
        over_targets(Reducer::kSum, [](Target t) { return -t.mass * Ln(t.mass + kProbabilityFloor); });

    // Of equal values, the first counts as the largest. Ids are exact in a float.
    const float top_mass = over_targets(Reducer::kMax, [](Target t) { return t.mass; });
    const float top_id = over_targets(
        Reducer::kMin, [&](Target t) { return t.mass == top_mass ? static_cast<float>(t.id) : INFINITY; });
    const bool correct =
        y.x[static_cast<int>(top_id)] == y.max && top_id == team.Reduce(Reducer::kMin, n, [&](int c) {
          return y.x[c] == y.max ? static_cast<float>(c) : INFINITY;
        });

    const float w = frame.weight;
    if (const MatrixView<T> dx = this->dx) {
      team.MapValues(y.x, n, &dx(r, 0), [&](float value) { return w * mass * y.Of(value); });
      team.Sync();
      team.ForEach(frame.num_targets,
                   [&](int i) { dx(r, targets[i].id) = w * (mass * y[targets[i].id] - targets[i].mass); });
    }
    if (team.Leads()) this->totals[r] += {w * loss, w * entropy, correct ? w : 0, w};
  }
};

// The loss is w |x - t|^2 / 2, and dx = w (x - t). A target that is not listed is 0.
template <class T>
struct SquaredError : LossRow<T> {
  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const FrameRef frame = this->step->rows[r];
    if (frame.weight == 0) return this->Silence(team, r);
    const int n = this->x.cols;
    const auto error = [&](int c) { return this->x(r, c) - TargetOf(frame, c, n); };
    const float squares = team.Reduce(Reducer::kSum, n, [&](int c) { return error(c) * error(c); });
    if (this->dx) team.ForEach(n, [&](int c) { this->dx(r, c) = frame.weight * error(c); });
    if (team.Leads()) this->totals[r] += {frame.weight * squares / 2, 0, 0, frame.weight};
  }

  NNET_INLINE static float TargetOf(const FrameRef& frame, int id, int num_outputs) {
    if (frame.num_targets == num_outputs) return frame.targets[id].mass;
    int low = 0, high = frame.num_targets;
    while (low < high) {
      const int middle = (low + high) / 2;
      if (frame.targets[middle].id == id) return frame.targets[middle].mass;
      if (frame.targets[middle].id < id) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return 0;
  }
};

}  // namespace senone
