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

// The operation's alignment vouches that a row is whole packs.
template <class Op>
void RunInPacks(const CpuThreads& threads, int rows, int cols, const Op& shared) {
  ParallelFor(threads, rows, std::int64_t{rows} * cols, [&shared, cols](int begin, int end) {
    const Op local = shared;
    for (int r = begin; r < end; ++r) {
      for (int c = 0; c < cols; c += Op::kPack) local.template Run<Op::kPack>(r, c);
    }
  });
}

template <class Op>
void RunColumns(const CpuThreads& threads, const Op& shared) {
  constexpr int kTile = 256, kSums = decltype(shared.terms)::kSums;
  const int rows = shared.terms.values.rows, cols = shared.terms.values.cols;
  const int tiles = CeilDiv(cols, kTile), parts = CeilDiv(rows, shared.rows_per_part);
  ParallelFor(threads, parts * tiles, std::int64_t{rows} * cols, [&](int begin, int end) {
    const Op op = Prepared(shared);
    for (int task = begin; task < end; ++task) {
      const int part = task / tiles, first = task % tiles * kTile, width = std::min(kTile, cols - first);
      std::array<std::array<float, kTile>, kSums> results;
      for (auto& each : results) each.fill(Neutral(op.reducer));
      for (int r = part * op.rows_per_part; r < rows && r < (part + 1) * op.rows_per_part; ++r) {
        CpuTeam().ForEach(width, [&](int c) {
          const Sums<kSums> terms = op.terms.Term(op.terms.template Fetch<1>(r, first + c), 0);
          for (int k = 0; k < kSums; ++k) results[k][c] = Combine(op.reducer, results[k][c], terms[k]);
        });
      }
      for (int k = 0; k < kSums; ++k) {
        for (int c = 0; c < width; ++c) Deliver(op.epilogue, part * kSums + k, first + c, results[k][c]);
      }
    }
  });
}

}  // namespace

void RunElementOp(const CpuThreads& threads, int rows, int cols, const ElementOp& op) {
  std::visit(
      [&]<class Op>(const Op& shared) {
        if constexpr (requires { Op::kReadsTables; }) {
          if (shared.IsAligned(Op::kPack)) return RunInPacks(threads, rows, cols, shared);
        }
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
