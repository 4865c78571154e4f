// The layouts in which oneDNN's kernels read their factors. Its own reorders give the same, but take as long
// as a product of a few hundred rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cumatrix/cpu/vectorize.h"
#include "cumatrix/operations.h"

namespace senone {

// One instruction multiplies and adds the terms in four bytes: a word.
template <class T>
constexpr int kTermsInWord = 4 / sizeof(T);

// A second factor is cut into panels of this many columns. A panel has a row for each word of terms, and
// zeros fill it up to its full width and a multiple of 16 rows. oneDNN calls that BA16a64b, BA16a64b2a or
// BA16a64b4a.
constexpr int kPanelCols = 64;

// How many elements the panels of an inner x cols factor take.
template <class T>
std::size_t PanelElements(int inner, int cols) {
  return std::size_t{1} * RoundUp(inner, 16 * kTermsInWord<T>) * RoundUp(cols, kPanelCols);
}

template <class T>
void PackPanels(InstructionSet set, Operand<T> b, T* panels);

// Copies a first factor into rows with no gaps, which zeros fill up to whole words. A transposed one needs
// `room` for one panel.
template <class T>
void PackRows(InstructionSet set, Operand<T> a, MatrixView<T> rows, T* room);

template <class T>
Operand<T> RowsOf(Operand<T> factor, int first, int count) {
  return {factor.transposed ? factor.view.Cols(first, count) : factor.view.Rows(first, count),
          factor.transposed};
}

template <class T>
Operand<T> ColsOf(Operand<T> factor, int first, int count) {
  return {factor.transposed ? factor.view.Rows(first, count) : factor.view.Cols(first, count),
          factor.transposed};
}

}  // namespace senone
