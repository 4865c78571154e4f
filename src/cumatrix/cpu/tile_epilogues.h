// What is left of a matrix, or of an epilogue, from (r, c) on.
#pragma once

#include "cumatrix/ops/epilogues.h"

namespace senone {

template <class T>
MatrixView<T> From(int r, int c, MatrixView<T> matrix) {
  return {matrix ? &matrix(r, c) : nullptr, matrix.rows - r, matrix.cols - c, matrix.stride};
}

template <class T>
Store<T> From(int r, int c, Store<T> store) {
  store.out = From(r, c, store.out);
  store.addend = From(r, c, store.addend);
  if (store.bias != nullptr) store.bias += c;
  return store;
}

template <class T>
StoreThroughSlope<T> From(int r, int c, const StoreThroughSlope<T>& store) {
  return {From(r, c, store.out), From(r, c, store.y), store.activation};
}

inline SgdStep From(int r, int c, SgdStep step) {
  step.weights = {From(r, c, step.weights.whole), From(r, c, step.weights.upper),
                  From(r, c, step.weights.lower)};
  step.velocity = From(r, c, step.velocity);
  return step;
}

}  // namespace senone
