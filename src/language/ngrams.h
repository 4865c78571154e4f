// A back-off n-gram model as plain lists, as an ARPA file holds it.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "language/vocabulary.h"

namespace senone {

constexpr std::string_view kSentenceStart = "<s>", kSentenceEnd = "</s>";

// The n-grams of one order. Probabilities and back-off weights are logarithms to the base 10.
struct NgramList {
  static constexpr float kNever = -99;

  int order = 1;
  std::vector<int> words = {};  // `order` for each n-gram, the oldest first.
  std::vector<float> probabilities = {}, backoffs = {};

  std::size_t Size() const { return words.size() / order; }
  std::span<const int> operator[](std::size_t i) const { return std::span(words).subspan(i * order, order); }

  // By the numbers of the words, in linear time. Probabilities and back-off weights follow, if there are any.
  void Sort(int vocabulary_size);

  // In a sorted list, the place of the first n-gram that is not before this one.
  std::size_t LowerBound(std::span<const int> ngram) const;
};

struct Ngrams {
  static constexpr int kHighestOrder = 32;
  static constexpr int kMostNgrams = 1 << 29;

  Vocabulary vocabulary;
  std::vector<NgramList> lists;  // Sorted ones, from the unigrams up.
};

}  // namespace senone
