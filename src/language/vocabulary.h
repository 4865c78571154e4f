#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/index_table.h"

namespace senone {

// Words, numbered from 0 in the order of their first appearance.
class Vocabulary {
 public:
  int Size() const { return static_cast<int>(starts_.size()) - 1; }

  std::string_view operator[](int word) const {
    return {text_.data() + starts_[word], starts_[word + 1] - starts_[word]};
  }

  std::optional<int> Find(std::string_view word) const {
    const int number = numbers_.Find(HashOf(word), [&](int i) { return (*this)[i] == word; });
    return number == IndexTable::kAbsent ? std::nullopt : std::optional(number);
  }

  // Its number, whether it is new or not.
  int Add(std::string_view word) {
    const auto [number, is_new] = numbers_.FindOrAdd(HashOf(word), [&](int i) { return (*this)[i] == word; });
    if (is_new) starts_.push_back(text_.append(word).size());
    return number;
  }

 private:
  static std::uint32_t HashOf(std::string_view word) { return std::hash<std::string_view>()(word); }

  std::string text_;
  std::vector<std::size_t> starts_ = {0};
  IndexTable numbers_;
};

}  // namespace senone
