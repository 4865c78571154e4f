// The build lets the compiler move an operation's tests of its own fields out of these loops, so each
// combination of options gets a vectorised loop. That needs the operation in a local copy, which no store
// aliases.
#include "cumatrix/cpu/loops.h"

#include <algorithm>
#include <array>

namespace senone {
namespace {

// The team of row_ops.h: one thread and its vector lanes.
struct Lanes {
  template <class Body>
  void ForEach(int n, Body body) const {
#pragma GCC ivdep
    for (int i = 0; i < n; ++i) body(i);
  }

  template <class Term>
  float Reduce(Reducer reducer, int n, Term term) const {
    constexpr int kLanes = 32;
    constexpr int kBlock = 1 << 14;  // Sums start anew this often, which bounds their rounding error.
    float result = Neutral(reducer);
    for (int first = 0; first < n; first += kBlock) {
      const int end = std::min(n - first, kBlock) + first;
      std::array<float, kLanes> lanes;
      lanes.fill(Neutral(reducer));
      const auto fold = [&](int at, int count) {
        ForEach(count, [&](int lane) { lanes[lane] = Combine(reducer, lanes[lane], term(at + lane)); });
      };
      int at = first;
      for (; at + kLanes <= end; at += kLanes) fold(at, kLanes);
      fold(at, end - at);
      for (int half = kLanes / 2; half > 0; half /= 2) {
        ForEach(half, [&](int lane) { lanes[lane] = Combine(reducer, lanes[lane], lanes[lane + half]); });
      }
      result = Combine(reducer, result, lanes[0]);
    }
    return result;
  }

  template <class T, class Term>
  float ReduceValues(Reducer reducer, const T* x, int n, Term term) const {
    return Reduce(reducer, n, [&](int i) { return term(x[i]); });
  }

  template <class T, class Body>
  void MapValues(const T* x, int n, T* out, Body body) const {
    ForEach(n, [&](int i) { out[i] = body(x[i]); });
  }

  void Sync() const {}
  static bool Leads() { return true; }
};

template <class Op>
Op Prepared(Op op) {
  Prepare(op);
  return op;
}

template <class Op>
void RunColumns(InstructionSet set, const Op& shared) {
  constexpr int kTile = 256;
  const int rows = shared.terms.values.rows, cols = shared.terms.values.cols;
  const int tiles = CeilDiv(cols, kTile), parts = CeilDiv(rows, shared.rows_per_part);
  ParallelFor(set, parts * tiles, std::int64_t{rows} * cols, [&](int begin, int end) {
    const Op op = Prepared(shared);
    for (int task = begin; task < end; ++task) {
      const int part = task / tiles, first = task % tiles * kTile, width = std::min(kTile, cols - first);
      std::array<float, kTile> results;
      results.fill(Neutral(op.reducer));
      for (int r = part * op.rows_per_part; r < rows && r < (part + 1) * op.rows_per_part; ++r) {
        Lanes().ForEach(width,
                        [&](int c) { results[c] = Combine(op.reducer, results[c], op.terms(r, first + c)); });
      }
      for (int c = first; c < first + width; ++c) Deliver(op.epilogue, part, c, results[c - first]);
    }
  });
}

}  // namespace

void RunElementOp(InstructionSet set, int rows, int cols, const ElementOp& op) {
  std::visit(
      [&](const auto& shared) {
        ParallelFor(set, rows, std::int64_t{rows} * cols, [&shared, cols](int begin, int end) {
          const auto local = Prepared(shared);
          for (int r = begin; r < end; ++r) Lanes().ForEach(cols, [&](int c) { local(r, c); });
        });
      },
      op);
}

void RunRowOp(InstructionSet set, int rows, int cols, const RowOp& op) {
  std::visit(
      [&](const auto& shared) {
        ParallelFor(set, rows, std::int64_t{rows} * cols, [&shared](int begin, int end) {
          const auto local = Prepared(shared);
          for (int r = begin; r < end; ++r) local(Lanes(), r);
        });
      },
      op);
}

void RunColumnOp(InstructionSet set, const ColumnOp& op) {
  std::visit([&](const auto& typed) { RunColumns(set, typed); }, op);
}

}  // namespace senone
