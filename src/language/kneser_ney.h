#pragma once

#include <string_view>
#include <vector>

#include "language/ngrams.h"

namespace senone {

// Estimates an n-gram model from sentences, by interpolated Kneser-Ney smoothing with three discounts for
// each order. Nothing is pruned, and the vocabulary is closed.
class KneserNey {
 public:
  static constexpr int kDefaultOrder = 3;

  // Words between blanks. Any `<s>` and `</s>` among them are ignored.
  void AddSentence(std::string_view sentence);

  Ngrams Estimate(int order = kDefaultOrder) const;  // Fails if there were no words.

 private:
  Vocabulary vocabulary_;
  std::vector<int> text_;                // All sentences, each with its two markers.
  std::vector<std::size_t> ends_ = {0};  // Of the sentences in `text_`.
};

}  // namespace senone
