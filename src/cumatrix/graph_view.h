// A weighted graph of HMM states, as one array of 32-bit words that can be moved as it is.
//
// A path takes one state for each frame. On its first frame in a state it is scored by that state's `enter`
// output, and on each further one by its `stay` output. Arcs score nothing.
#pragma once

#include <cstdint>

#include "cumatrix/scalar.h"

namespace senone {

// The arcs into each state, or out of each. States come in groups of kGroup, whose lists are padded to one
// length and interleaved, so that the lanes of a warp or of a vector read neighbouring words.
struct ArcLists {
  static constexpr int kGroup = 32;

  const std::int32_t* starts;   // Arc k of state s is at starts[s / kGroup] + k * kGroup + s % kGroup.
  const std::int32_t* others;   // The state at its other end.
  const std::int32_t* weights;  // The bits of floats, like all weights here.
};

struct GraphView {
  // The words are a header of these three numbers, five arrays over the states, and the two ArcLists.
  static constexpr int kHeaderWords = ArcLists::kGroup;  // Padded, so that the arrays start on cache lines.

  int states, arcs_in, arcs_out;  // With their padding.
  const std::int32_t *enter, *stay;
  const std::int32_t *initial, *final;
  const std::int32_t* leak;  // The share of all the mass that a state gains after each frame.
  ArcLists in, out;

  NNET_INLINE explicit GraphView(const std::int32_t* words)
      : states(words[0]),
        arcs_in(words[1]),
        arcs_out(words[2]),
        enter(words + kHeaderWords),
        stay(enter + states),
        initial(stay + states),
        final(initial + states),
        leak(final + states),
        in(ListsAt(leak + states, arcs_in)),
        out(ListsAt(in.weights + arcs_in, arcs_out)) {}

  NNET_INLINE static int StartsWords(int states) {
    return RoundUp(states / ArcLists::kGroup + 1, ArcLists::kGroup);
  }

  NNET_INLINE static float Weight(const std::int32_t* weights, int i) {
    return FloatOfBits(static_cast<std::uint32_t>(weights[i]));
  }

 private:
  NNET_INLINE ArcLists ListsAt(const std::int32_t* words, int arcs) const {
    return {words, words + StartsWords(states), words + StartsWords(states) + arcs};
  }
};

// The two arithmetics in which paths are summed. A graph's weights are stored in the one that it is swept in.

// For a transcript's graph. The paths that reach its end may be any amount less likely, on the way, than
// the best ones, so nothing but logarithms has the range.
struct LogArithmetic {
  static constexpr bool kLeaks = false;
  static constexpr float kZero = -1e30F;  // Finite, so that differences are never NaN.

  NNET_INLINE static float Plus(float a, float b) { return LogOfSum(a, b); }
  NNET_INLINE static float Times(float a, float b) { return a + b; }
  NNET_INLINE static float Inverse(float a) { return -a; }
  NNET_INLINE static float OfLog(float log) { return log; }
  NNET_INLINE static float Log(float a) { return a; }
  NNET_INLINE static float Real(float a) { return Exp(a); }
};

// For a denominator, which has a hundred times the arcs: probabilities, rescaled at each frame. Its leak
// keeps every state within reach, so whatever underflows is negligible.
struct LeakyArithmetic {
  static constexpr bool kLeaks = true;
  static constexpr float kZero = 0;
  static constexpr float kLowestLog = -50;  // Keeps a frame's sum above 0 if its best output is in no state.

  NNET_INLINE static float Plus(float a, float b) { return a + b; }
  NNET_INLINE static float Times(float a, float b) { return a * b; }
  NNET_INLINE static float Inverse(float a) { return 1 / a; }
  NNET_INLINE static float OfLog(float log) { return Exp(log < kLowestLog ? kLowestLog : log); }
  NNET_INLINE static float Log(float a) { return Ln(a); }
  NNET_INLINE static float Real(float a) { return a; }
};

}  // namespace senone
