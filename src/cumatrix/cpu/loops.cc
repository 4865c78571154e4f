// The build lets the compiler move an operation's tests of its own fields out of these loops, so each
// combination of options gets a vectorised loop. That needs the operation in a local copy, which no store
// aliases.
#include "cumatrix/cpu/loops.h"

#include <algorithm>
#include <array>

#include "cumatrix/cpu/cpu_team.h"

namespace senone {
namespace {

template <class Op>
Op Prepared(Op op) {
  Prepare(op);
  return op;
}

template <class Op>
void RunColumns(const CpuThreads& threads, const Op& shared) {
  constexpr int kTile = 256;
  const int rows = shared.terms.values.rows, cols = shared.terms.values.cols;
  const int tiles = CeilDiv(cols, kTile), parts = CeilDiv(rows, shared.rows_per_part);
  ParallelFor(threads, parts * tiles, std::int64_t{rows} * cols, [&](int begin, int end) {
    const Op op = Prepared(shared);
    for (int task = begin; task < end; ++task) {
      const int part = task / tiles, first = task % tiles * kTile, width = std::min(kTile, cols - first);
      std::array<float, kTile> results;
      results.fill(Neutral(op.reducer));
      for (int r = part * op.rows_per_part; r < rows && r < (part + 1) * op.rows_per_part; ++r) {
        CpuTeam().ForEach(
            width, [&](int c) { results[c] = Combine(op.reducer, results[c], op.terms(r, first + c)); });
      }
      for (int c = first; c < first + width; ++c) Deliver(op.epilogue, part, c, results[c - first]);
    }
  });
}

}  // namespace

void RunElementOp(const CpuThreads& threads, int rows, int cols, const ElementOp& op) {
  std::visit(
      [&](const auto& shared) {
        ParallelFor(threads, rows, std::int64_t{rows} * cols, [&shared, cols](int begin, int end) {
          const auto local = Prepared(shared);
          for (int r = begin; r < end; ++r) CpuTeam().ForEach(cols, [&](int c) { local(r, c); });
        });
      },
      op);
}

void RunRowOp(const CpuThreads& threads, int rows, int cols, const RowOp& op) {
  std::visit(
      [&](const auto& shared) {
        ParallelFor(threads, rows, std::int64_t{rows} * cols, [&shared](int begin, int end) {
          const auto local = Prepared(shared);
          for (int r = begin; r < end; ++r) local(CpuTeam(), r);
        });
      },
      op);
}

void RunColumnOp(const CpuThreads& threads, const ColumnOp& op) {
  std::visit([&](const auto& typed) { RunColumns(threads, typed); }, op);
}

}  // namespace senone
