#include "language/ngrams.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace senone {
namespace {

template <class T>
void ReorderRows(std::vector<T>& values, std::size_t width, const std::vector<int>& rows) {
  if (values.empty()) return;
  std::vector<T> reordered(values.size());
  for (auto to = reordered.begin(); const int row : rows)
    to = std::copy_n(values.begin() + row * width, width, to);
  values = std::move(reordered);
}

}  // namespace

// A stable counting sort by each word, from the newest to the oldest.
void NgramList::Sort(int vocabulary_size) {
  if (words.empty()) return;
  std::vector<int> rows(Size()), sorted(Size());
  std::ranges::copy(std::views::iota(0, static_cast<int>(Size())), rows.begin());
  for (int position = order - 1; position >= 0; --position) {
    std::vector<int> places(vocabulary_size + 1);
    for (std::size_t row = 0; row < rows.size(); ++row) ++places[(*this)[row][position] + 1];
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (const int row : rows) sorted[places[(*this)[row][position]]++] = row;
    rows.swap(sorted);
  }
  ReorderRows(words, order, rows);
  ReorderRows(probabilities, 1, rows);
  ReorderRows(backoffs, 1, rows);
}

std::size_t NgramList::LowerBound(std::span<const int> ngram) const {
  const auto places = std::views::iota(0, static_cast<int>(Size()));
  const auto is_before = [&](int i) { return std::ranges::lexicographical_compare((*this)[i], ngram); };
  return std::ranges::partition_point(places, is_before) - places.begin();
}

}  // namespace senone
