// The forward-backward algorithm, for criteria that sum over a graph's paths. A batch has one utterance in
// each stream. Its numerator is its transcript's graph; a denominator, if there is one, is shared by all.
//
// These are row operations whose team also offers:
//   Room<V>()              memory of its own, as much as the operation asked for, which is fast on a GPU;
//   ForEachRun(n, f)       calls f<N>(i) for runs of N neighbours, with N chosen to fill the vector lanes;
//   Add(address, integer)  an addition that other members may make to the same address;
//   Prefetch(address, n)   says that these n values will soon be read.
#pragma once

#include <variant>

#include "cumatrix/graph_view.h"
#include "cumatrix/ops/loss_ops.h"
#include "cumatrix/utterance_ref.h"

namespace senone {

// What the sweeps leave for one kind of graph: a row for each row of the batch, and a column for each state.
// Each row has a scale of its own.
struct Trellis {
  MatrixView<float> entered, stayed;  // The paths up to this frame that have just come to the state, or not.
  MatrixView<float> onward;           // The paths from the state, after this frame, to the end.
  double* log_totals;                 // For each stream, the logarithm of the sum over all paths.
};

// A frame's scores are its outputs' log-softmax.
template <class T>
struct GraphBatch {
  const StepValues* step;
  int streams;
  MatrixView<const T> x;
  float* log_sums;                  // ln sum(exp x), for each row.
  const std::int32_t* denominator;  // Null if there is none.
  Trellis of_numerators, of_denominator;

  NNET_INLINE int Frames(int stream) const { return step->rows[stream].position.after + 1; }
};

// A task for each row.
template <class T>
struct FindLogSums : GraphBatch<T> {
  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    if (!this->step->rows[r].position.IsFrame()) return;
    const RowSoftmax<T> softmax(team, &this->x(r, 0), this->x.cols);
    if (team.Leads()) this->log_sums[r] = softmax.max - Ln(softmax.scale);
  }
};

// One direction through one graph for one utterance. With y the frame's scores, and a the last frame's
// values:
//   forward    entered(s) = y(enter(s)) sum(w a(from));  stayed(s) = y(stay(s)) a(s);  a = entered + stayed,
//              and then a(s) += leak(s) sum(a);
//   backward   the transpose of that.
// A state's value is gathered over its arcs by one member of the team, so the order of the sums is fixed.
template <class T, class Math>
class GraphSweep {
 public:
  NNET_INLINE GraphSweep(const GraphBatch<T>& batch, const std::int32_t* graph, const Trellis& trellis,
                         int stream, float* room)
      : x_(batch.x),
        log_sums_(batch.log_sums),
        streams_(batch.streams),
        stream_(stream),
        frames_(batch.Frames(stream)),
        graph_(graph),
        trellis_(trellis),
        shared_(room),
        own_(room + graph_.states) {}

  template <class Team>
  NNET_INLINE void Forward(const Team& team) const {
    team.ForEach(graph_.states, [&](int s) { shared_[s] = Math::kZero; });
    double log_total = 0;
    for (int t = 0; t < frames_; ++t) {
      const int r = t * streams_ + stream_;
      if (t + 1 < frames_) PrefetchScores(team, r + streams_);
      team.ForEachRun(graph_.states, [&]<int N>(int first) {
        const Pack<float, N> enter = Scores<N>(r, graph_.enter + first),
                             stay = Scores<N>(r, graph_.stay + first);
        Pack<float, N> entered, stayed, both;
        for (int i = 0; i < N; ++i)
          entered[i] = t == 0 ? GraphView::Weight(graph_.initial, first + i) : Math::kZero;
        if (t > 0) AddArcs(graph_.in, first, entered);
        for (int i = 0; i < N; ++i) {
          entered[i] = Math::Times(entered[i], enter[i]);
          stayed[i] = Math::Times(shared_[first + i], stay[i]);
          both[i] = Math::Plus(entered[i], stayed[i]);
        }
        StoreAsIs(&trellis_.entered(r, first), entered);
        StoreAsIs(&trellis_.stayed(r, first), stayed);
        StoreAsIs(own_ + first, both);
      });
      const float norm = team.Reduce(kNormReducer, graph_.states, [&](int s) { return own_[s]; });
      if (team.Leads()) log_total += Math::Log(norm);
      team.ForEach(graph_.states, [&, factor = Math::Inverse(norm)](int s) {
        shared_[s] = Math::Times(own_[s], factor) + (Math::kLeaks ? GraphView::Weight(graph_.leak, s) : 0.0F);
      });
      team.Sync();
    }
    const auto ending = [&](int s) { return Math::Times(shared_[s], GraphView::Weight(graph_.final, s)); };
    const float best = team.Reduce(Reducer::kMax, graph_.states, ending);
    const float sum = team.Reduce(Reducer::kSum, graph_.states, [&](int s) {
      return Math::Real(Math::Times(ending(s), Math::Inverse(best)));
    });
    if (team.Leads()) trellis_.log_totals[stream_] = log_total + Math::Log(best) + Ln(sum);
  }

  template <class Team>
  NNET_INLINE void Backward(const Team& team) const {
    team.ForEach(graph_.states, [&](int s) { own_[s] = GraphView::Weight(graph_.final, s); });
    for (int t = frames_ - 1; t >= 0; --t) {
      const int r = t * streams_ + stream_;
      if (t > 0) PrefetchScores(team, r - streams_);
      // With a leak, the norm is what every state gains through it, so that this gain becomes 1.
      const float factor = Math::Inverse(team.Reduce(kNormReducer, graph_.states, [&](int s) {
        return Math::kLeaks ? own_[s] * GraphView::Weight(graph_.leak, s) : own_[s];
      }));
      team.ForEachRun(graph_.states, [&]<int N>(int first) {
        const Pack<float, N> enter = Scores<N>(r, graph_.enter + first),
                             stay = Scores<N>(r, graph_.stay + first);
        Pack<float, N> onward, by_entering, by_staying;
        for (int i = 0; i < N; ++i) {
          onward[i] = Math::Times(own_[first + i], factor);
          if constexpr (Math::kLeaks)
            onward[i] = GraphView::Weight(graph_.leak, first + i) > 0 ? onward[i] + 1 : 0;
          by_entering[i] = Math::Times(onward[i], enter[i]);
          by_staying[i] = Math::Times(onward[i], stay[i]);
        }
        StoreAsIs(&trellis_.onward(r, first), onward);
        StoreAsIs(shared_ + first, by_entering);
        StoreAsIs(own_ + first, by_staying);
      });
      team.Sync();
      team.ForEachRun(graph_.states, [&]<int N>(int first) {
        Pack<float, N> sums = LoadPack<N>(own_ + first);
        AddArcs(graph_.out, first, sums);
        StoreAsIs(own_ + first, sums);
      });
    }
  }

 private:
  static constexpr Reducer kNormReducer = Math::kLeaks ? Reducer::kSum : Reducer::kMax;

  template <class Team>
  NNET_INLINE void PrefetchScores(const Team& team, int r) const {
    team.Prefetch(&x_(r, 0), x_.cols);
    team.Prefetch(log_sums_ + r, 1);
  }

  template <int N>
  NNET_INLINE Pack<float, N> Scores(int r, const std::int32_t* outputs) const {
    const T* const row = &x_(r, 0);
    const float log_sum = log_sums_[r];
    Pack<float, N> scores;
    for (int i = 0; i < N; ++i) scores[i] = row[outputs[i]];
    for (int i = 0; i < N; ++i) scores[i] = Math::OfLog(scores[i] - log_sum);
    return scores;
  }

  template <int N>
  NNET_INLINE void AddArcs(const ArcLists& arcs, int first, Pack<float, N>& sums) const {
    const int group = first / ArcLists::kGroup, end = arcs.starts[group + 1];
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int at = arcs.starts[group] + first % ArcLists::kGroup; at < end; at += ArcLists::kGroup) {
      Pack<float, N> values;
      for (int i = 0; i < N; ++i) values[i] = shared_[arcs.others[at + i]];
      for (int i = 0; i < N; ++i)
        sums[i] = Math::Plus(sums[i], Math::Times(values[i], GraphView::Weight(arcs.weights, at + i)));
    }
  }

  MatrixView<const T> x_;
  const float* log_sums_;
  int streams_, stream_, frames_;
  GraphView graph_;
  Trellis trellis_;
  float* shared_;  // What the arcs read. It is written only between a reduction and a Sync.
  float* own_;     // Each state's is used by one member alone.
};

// A task for each stream, direction and graph, all of which may run at once. It needs room for two floats a
// state.
template <class T>
struct SweepGraphs : GraphBatch<T> {
  int Tasks() const { return this->streams * (this->denominator != nullptr ? 4 : 2); }

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int task) const {
    const int stream = task % this->streams, kind = task / this->streams;
    if (this->Frames(stream) == 0) return;
    const auto run = [&](const auto& sweep) { kind % 2 == 0 ? sweep.Forward(team) : sweep.Backward(team); };
    auto* const room = team.template Room<float>();
    if (kind < 2 && this->denominator != nullptr) {  // The longest tasks go first.
      run(GraphSweep<T, LeakyArithmetic>(*this, this->denominator, this->of_denominator, stream, room));
    } else {
      run(GraphSweep<T, LogArithmetic>(*this, this->step->utterances[stream].graph, this->of_numerators,
                                       stream, room));
    }
  }
};

// Posteriors are summed over the states as fixed-point numbers, whose sum does not depend on the order.
constexpr float kPosteriorUnit = 0x1p28F;

// Calls take(output, is_entry, posterior) for the states that matter in row r.
template <class Math, class Team, class Take>
NNET_INLINE void ForEachPosterior(const Team& team, const GraphView& graph, const Trellis& trellis, int r,
                                  Take take) {
  const float *entered = &trellis.entered(r, 0), *stayed = &trellis.stayed(r, 0),
              *onward = &trellis.onward(r, 0);
  const float factor = Math::Inverse(team.Reduce(Reducer::kMax, graph.states, [&](int s) {
    return Math::Times(entered[s] > stayed[s] ? entered[s] : stayed[s], onward[s]);
  }));
  const auto through = [&](const float* part, int s) {
    return Math::Real(Math::Times(Math::Times(part[s], onward[s]), factor));
  };
  const float scale = 1 / team.Reduce(Reducer::kSum, graph.states,
                                      [&](int s) { return through(entered, s) + through(stayed, s); });
  team.ForEachRun(graph.states, [&]<int N>(int first) {
    Pack<float, N> entering, staying;
    for (int i = 0; i < N; ++i) {
      entering[i] = scale * through(entered, first + i);
      staying[i] = scale * through(stayed, first + i);
    }
    for (int i = 0; i < N; ++i) {
      if (entering[i] > 1 / kPosteriorUnit) take(graph.enter[first + i], true, entering[i]);
      if (staying[i] > 1 / kPosteriorUnit) take(graph.stay[first + i], false, staying[i]);
    }
  });
}

// Counts an utterance's loss, ln(denominator) - ln(numerator), in the row of its first frame.
template <class T, class Team>
NNET_INLINE void CountUtterance(const Team& team, const GraphBatch<T>& batch, int r, LossTotals* totals) {
  if (r >= batch.streams || !team.Leads()) return;
  const double weight = batch.step->rows[r].weight;
  const double competing = batch.denominator != nullptr ? batch.of_denominator.log_totals[r] : 0;
  totals[r] +=
      {.loss = weight * (competing - batch.of_numerators.log_totals[r]), .weight = weight * batch.Frames(r)};
}

// A task for each row, with room for an integer an output. With n and d the outputs' posteriors under the
// numerator and the denominator, and y the softmax,
//   dx = weight (d - n),  or without a denominator  dx = weight (y - n).
template <class T>
struct DiffGraphs : GraphBatch<T> {
  MatrixView<T> dx;
  LossTotals* totals;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    const FrameRef frame = this->step->rows[r];
    T* const out = &dx(r, 0);
    if (!frame.position.IsFrame()) return team.ForEach(dx.cols, [&](int c) { out[c] = 0.0F; });
    CountUtterance(team, *this, r, totals);
    auto* const sums = team.template Room<std::int32_t>();
    team.ForEach(dx.cols,
                 [&](int c) { sums[c] = 0; });  // The reductions below order this before the additions.
    const auto adder = [&](float factor) {
      return [&team, sums, factor](int output, bool /*is_entry*/, float posterior) {
        team.Add(sums + output, static_cast<std::int32_t>(factor * kPosteriorUnit * posterior));
      };
    };
    const bool competes = this->denominator != nullptr;
    const float of_softmax = competes ? 0 : 1;
    ForEachPosterior<LogArithmetic>(team, GraphView(this->step->utterances[r % this->streams].graph),
                                    this->of_numerators, r, adder(-1));
    if (competes)
      ForEachPosterior<LeakyArithmetic>(team, GraphView(this->denominator), this->of_denominator, r,
                                        adder(1));
    team.Sync();
    const T* const in = &this->x(r, 0);
    const float log_sum = this->log_sums[r];
    team.ForEachWide(dx.cols, this->x.IsAligned(8) && dx.IsAligned(8), [&]<int N>(int c) {
      const Pack<T, N> outputs = LoadPack<N>(in + c);
      Pack<float, N> values;
      for (int i = 0; i < N; ++i)
        values[i] = frame.weight * (static_cast<float>(sums[c + i]) * (1 / kPosteriorUnit) +
                                    of_softmax * Exp(outputs[i] - log_sum));
      StorePack(out + c, values);
    });
  }
};

// In place of DiffGraphs, for scoring. It writes each frame's likeliest phone, times 2, plus 1 if the frame
// more likely starts that phone than goes on with it. The denominator is the judge, if there is one. It needs
// room for two integers a phone.
template <class T>
struct GuessPhones : GraphBatch<T> {
  const int* phone_of_output;
  int phones;
  int* guesses;
  LossTotals* totals;

  template <class Team>
  NNET_INLINE void operator()(const Team& team, int r) const {
    if (!this->step->rows[r].position.IsFrame()) return;
    CountUtterance(team, *this, r, totals);
    if (this->denominator == nullptr) {
      const int output = FirstLargest(team, this->x.cols, [&](int c) -> float { return this->x(r, c); });
      if (team.Leads()) guesses[r] = 2 * phone_of_output[output];
      return;
    }
    std::int32_t *const staying = team.template Room<std::int32_t>(), *const entering = staying + phones;
    team.ForEach(phones, [&](int p) { staying[p] = entering[p] = 0; });
    const auto add = [&](int output, bool is_entry, float posterior) {
      team.Add((is_entry ? entering : staying) + phone_of_output[output],
               static_cast<std::int32_t>(kPosteriorUnit * posterior));
    };
    ForEachPosterior<LeakyArithmetic>(team, GraphView(this->denominator), this->of_denominator, r, add);
    team.Sync();
    const int phone =
        FirstLargest(team, phones, [&](int p) { return static_cast<float>(staying[p] + entering[p]); });
    if (team.Leads()) guesses[r] = 2 * phone + (entering[phone] > staying[phone] ? 1 : 0);
  }

  // The last place stands in if all are NaN.
  template <class Team, class Value>
  NNET_INLINE static int FirstLargest(const Team& team, int n, Value value) {
    const float largest = team.Reduce(Reducer::kMax, n, value);
    return static_cast<int>(team.Reduce(
        Reducer::kMin, n, [&](int i) { return static_cast<float>(value(i) == largest ? i : n - 1); }));
  }
};

// What Device::ApplyToGraphs runs.
struct GraphOp {
  int tasks;
  int width;       // How many values a task works on at once, at most.
  int room_words;  // Of 32 bits, for each task.
  std::variant<FindLogSums<float>, FindLogSums<Bf16>, SweepGraphs<float>, SweepGraphs<Bf16>,
               DiffGraphs<float>, DiffGraphs<Bf16>, GuessPhones<float>, GuessPhones<Bf16>>
      op;
};

}  // namespace senone
