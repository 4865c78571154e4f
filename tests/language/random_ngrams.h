// Back-off models as maps, and their probabilities straight from the definition.
#pragma once

#include <fmt/ranges.h>

#include <map>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "base/random.h"
#include "io/input.h"
#include "language/arpa.h"

namespace senone {

struct PlainNgrams {
  using Sequence = std::vector<std::string>;

  int order = 1;
  std::map<Sequence, std::pair<double, double>> entries;  // The log10 of a probability and a back-off weight.

  // Has all unigrams, and any of the others, whether their histories and suffixes are there or not.
  static PlainNgrams Draw(Random& random, Sequence words, int order) {
    std::uniform_real_distribution<float> real(-2, 0);
    PlainNgrams model{order, {{{"<s>"}, {-99, real(random)}}, {{"</s>"}, {real(random), 0}}}};
    for (const std::string& word : words) model.entries[{word}] = {real(random), real(random) / 2};
    for (int n = 2; n <= order; ++n) {
      for (int i = 0; i < 8; ++i) {
        Sequence ngram(n);
        for (std::string& word : ngram) word = words[random() % words.size()];
        if (random() % 4 == 0) ngram.front() = "<s>";
        if (random() % 4 == 0) ngram.back() = "</s>";
        model.entries[ngram] = {real(random), n < order && random() % 3 > 0 ? real(random) / 2 : 0};
      }
    }
    return model;
  }

  static PlainNgrams Of(const Ngrams& ngrams) {
    PlainNgrams model{static_cast<int>(ngrams.lists.size()), {}};
    for (const NgramList& list : ngrams.lists) {
      for (std::size_t i = 0; i < list.Size(); ++i) {
        Sequence ngram;
        for (const int word : list[i]) ngram.emplace_back(ngrams.vocabulary[word]);
        model.entries[ngram] = {list.probabilities[i], list.backoffs[i]};
      }
    }
    return model;
  }

  double Log10(Sequence history, const std::string& word) const {
    for (double backoffs = 0;; history.erase(history.begin())) {
      if (std::ssize(history) >= order) continue;
      Sequence ngram = history;
      ngram.push_back(word);
      if (entries.contains(ngram)) return backoffs + entries.at(ngram).first;
      if (entries.contains(history)) backoffs += entries.at(history).second;
    }
  }

  double SentenceScore(Sequence words) const {
    words.emplace_back("</s>");
    double sum = 0;
    for (Sequence history = {"<s>"}; const std::string& word : words) {
      sum += Log10(history, word);
      history.push_back(word);
    }
    return sum * std::numbers::ln10;
  }

  std::string Arpa() const {
    std::string counts = "\\data\\\n", sections;
    for (int n = 1; n <= order; ++n) {
      sections += fmt::format("\\{}-grams:\n", n);
      int count = 0;
      for (const auto& [ngram, values] : entries) {
        if (std::ssize(ngram) != n) continue;
        sections += fmt::format("{} {} {}\n", values.first, fmt::join(ngram, " "), values.second);
        ++count;
      }
      counts += fmt::format("ngram {}={}\n", n, count);
    }
    return counts + sections + "\\end\\\n";
  }
};

inline Ngrams NgramsOfArpa(std::string_view text) {
  Input input([&](char* to, std::size_t most) {
    const std::size_t count = text.copy(to, most);
    text.remove_prefix(count);
    return count;
  });
  return ReadArpa(input);
}

}  // namespace senone
