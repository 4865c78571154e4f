// HTK's patterns for file names: `*` matches any run of characters, and `?` and `%` one character.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace senone {

// If the pattern matches the name or its last path elements, the characters under its `%` signs.
std::optional<std::string> MatchMask(std::string_view pattern, std::string_view name);

// Finds the pattern of an MLF that a name belongs to, without trying them all.
class PatternIndex {
 public:
  // Patterns are numbered as they come, from 0.
  void Add(const std::string& pattern);

  // The name itself wins, then the longest `*/tail`. Any other pattern wins over those that come after it.
  std::optional<int> Find(const std::string& name) const;

 private:
  struct General {
    int number;
    std::string pattern;
  };

  std::optional<int> FindSimple(const std::string& name) const;
  void AddGeneral(General general);

  int size_ = 0;
  std::unordered_map<std::string, int> exact_, tails_;
  // Each is listed under one of its runs of plain characters, which a name must hold in order to match.
  std::unordered_map<std::string, std::vector<General>> general_;
  std::set<std::size_t> run_lengths_;
};

}  // namespace senone
