#pragma once

#include <algorithm>
#include <array>

#include "cumatrix/ops/reductions.h"

namespace senone {

// The team of row_ops.h: one thread and its vector lanes.
struct CpuTeam {
  template <class Body>
  void ForEach(int n, Body body) const {
#pragma GCC ivdep
    for (int i = 0; i < n; ++i) body(i);
  }

  template <class Body>
  void ForEachWide(int n, bool /*aligned*/, Body body) const {
    ForEach(n, [&](int i) { body.template operator()<1>(i); });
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

}  // namespace senone
