#include "cumatrix/cpu/panels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "cumatrix/cpu/cpu_team.h"

namespace senone {

namespace {

constexpr int kSquare = 8;  // Words in a vector of AVX2.

template <class T>
constexpr int kLine = 64 / sizeof(T);

// Three rounds of zipping the upper half of the rows with the lower half transpose a square of words.
template <class T>
void TransposeSquare(const T* from, std::ptrdiff_t from_stride, T* to, std::ptrdiff_t to_stride) {
  using Vector [[gnu::vector_size(4 * kSquare)]] = std::uint32_t;
  struct Row {
    Vector words;
  };
  std::array<Row, kSquare> rows;
  for (int r = 0; r < kSquare; ++r) {
    Vector words;
    std::memcpy(&words, from + r * from_stride, sizeof words);
    rows[r].words = words;
  }
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    std::array<Row, kSquare> zipped;
    for (std::size_t r = 0; r < kSquare / 2; ++r) {
      const Vector upper = rows[r].words, lower = rows[r + kSquare / 2].words;
      zipped[2 * r].words = __builtin_shufflevector(upper, lower, 0, 8, 1, 9, 2, 10, 3, 11);
      zipped[2 * r + 1].words = __builtin_shufflevector(upper, lower, 4, 12, 5, 13, 6, 14, 7, 15);
    }
    for (int r = 0; r < kSquare; ++r) rows[r].words = zipped[r].words;
  }
  for (int r = 0; r < kSquare; ++r) {
    const Vector words = rows[r].words;
    std::memcpy(static_cast<void*>(to + r * to_stride), &words, sizeof words);
  }
}

// Word w of row r becomes word r of row w. Zeros complete a row's last word.
template <class T>
void TransposeWords(MatrixView<const T> from, MatrixView<T> to) {
  constexpr int kTerms = kTermsInWord<T>, kBand = 2 * kSquare;  // A band's rows fill a cache line of `to`.
  const int square_rows = from.rows / kSquare * kSquare,
            square_words = from.cols / kTerms / kSquare * kSquare;
  for (int band = 0; band < square_rows; band += kBand) {
    const T* ahead = from.Row(band + kBand).data;
    for (int w = 0; w < square_words; w += kSquare) {
      for (int r = band; r < std::min(band + kBand, square_rows); r += kSquare)
        TransposeSquare(&from(r, w * kTerms), from.stride, &to(w, r * kTerms), to.stride);
      // Memory gives the next band fastest in the order of its addresses. This one moved as many lines.
      for (int line = 0; line < kSquare; ++line, ahead += kLine<T>) __builtin_prefetch(ahead);
    }
  }
  for (int r = 0; r < from.rows; ++r) {
    for (int c = r < square_rows ? square_words * kTerms : 0; c < RoundUp(from.cols, kTerms); ++c)
      to(c / kTerms, r * kTerms + c % kTerms) = c < from.cols ? from(r, c) : T{};
  }
}

// The p-th panel, with the rows that hold terms.
template <class T>
MatrixView<T> PanelOf(T* panels, int inner, int p) {
  constexpr int kWidth = kPanelCols * kTermsInWord<T>;
  return {panels + p * PanelElements<T>(inner, kPanelCols), CeilDiv(inner, kTermsInWord<T>), kWidth, kWidth};
}

// A loop that copies whole structs is not vectorised.
template <class T>
auto& PlainValue(T& value) {
  if constexpr (std::is_class_v<T>) {
    return value.bits;
  } else {
    return value;
  }
}

// Puts neighbouring rows' terms into words. It goes along whole rows, as those come from memory fastest.
template <class T>
void InterleaveRows(MatrixView<const T> b, T* panels) {
  constexpr int kTerms = kTermsInWord<T>, kRowsAhead = 16;
  static constexpr std::array<T, kPanelCols> kZeros{};
  for (int k = 0; k < b.rows; k += kTerms) {
    for (int first = 0; first < b.cols; first += kPanelCols) {
      std::array<const T*, kTerms> terms;
      for (int i = 0; i < kTerms; ++i) terms[i] = k + i < b.rows ? &b(k + i, first) : kZeros.data();
      // The CPU does not foresee short runs that lie a page apart.
      for (int r = k + kRowsAhead; r < std::min(k + kRowsAhead + kTerms, b.rows); ++r) {
        for (int c = 0; c < kPanelCols; c += kLine<T>) __builtin_prefetch(&b(r, first + c));
      }
      T* const words = &PanelOf(panels, b.rows, first / kPanelCols)(k / kTerms, 0);
      const auto interleave = [&](int c) {
        for (int i = 0; i < kTerms; ++i) PlainValue(words[c * kTerms + i]) = PlainValue(terms[i][c]);
      };
      if (first + kPanelCols <= b.cols) {
        CpuTeam().ForEach(kPanelCols, interleave);
      } else {
        CpuTeam().ForEach(b.cols - first, interleave);
      }
    }
  }
}

template <class T>
void PackWithoutPadding(Operand<T> b, T* panels) {
  if (!b.transposed) return InterleaveRows(b.view, panels);
  for (int first = 0; first < b.Cols(); first += kPanelCols) {
    TransposeWords(b.view.Rows(first, std::min(kPanelCols, b.Cols() - first)),
                   PanelOf(panels, b.Rows(), first / kPanelCols));
  }
}

}  // namespace

template <class T>
void PackPanels(InstructionSet set, Operand<T> b, T* panels) {
  const std::size_t size = PanelElements<T>(b.Rows(), kPanelCols);
  for (int p = 0; p * kPanelCols < b.Cols(); ++p) {
    const MatrixView<T> panel = PanelOf(panels, b.Rows(), p);
    const bool full_width = (p + 1) * kPanelCols <= b.Cols();
    std::fill(panel.Row(full_width ? panel.rows : 0).data, panel.data + size, T{});
  }
  RunVectorized(set, [&](int /*begin*/, int /*end*/) { PackWithoutPadding(b, panels); }, 0, 1);
}

template <class T>
void PackRows(InstructionSet set, Operand<T> a, MatrixView<T> rows, T* room) {
  const auto copy = [&](int begin, int end) {
    for (int r = begin; r < end; ++r)
      std::fill(std::copy_n(&a.view(r, 0), a.Cols(), &rows(r, 0)), rows.Row(r + 1).data, T{});
  };
  if (!a.transposed) return copy(0, rows.rows);
  const auto transpose = [&](int begin, int end) {
    for (int first = begin; first < end; first += kPanelCols) {
      const int count = std::min(kPanelCols, end - first);
      InterleaveRows(a.view.Cols(first, count), room);
      TransposeWords<T>(PanelOf(room, a.Cols(), 0).Cols(0, count * kTermsInWord<T>), rows.Rows(first, count));
    }
  };
  RunVectorized(set, transpose, 0, rows.rows);
}

template void PackPanels(InstructionSet, Operand<float>, float*);
template void PackPanels(InstructionSet, Operand<Bf16>, Bf16*);
template void PackPanels(InstructionSet, Operand<std::int8_t>, std::int8_t*);
template void PackRows(InstructionSet, Operand<float>, MatrixView<float>, float*);
template void PackRows(InstructionSet, Operand<Bf16>, MatrixView<Bf16>, Bf16*);

}  // namespace senone
