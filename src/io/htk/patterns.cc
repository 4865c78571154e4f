#include "io/htk/patterns.h"

#include <algorithm>
#include <utility>

namespace senone {
namespace {

constexpr std::string_view kWildcards = "*?%";

// Each `*` takes as little as it can. Only the last one seen ever has to take more, so this is O(p n).
std::optional<std::string> MatchWhole(std::string_view pattern, std::string_view name) {
  struct Place {
    std::size_t in_pattern, in_name, captured;
  };
  std::optional<Place> after_star;
  std::string captured;
  std::size_t p = 0, n = 0;
  while (n < name.size() || p < pattern.size()) {
    const bool both_go_on = p < pattern.size() && n < name.size();
    if (p < pattern.size() && pattern[p] == '*') {
      after_star = Place{++p, n, captured.size()};
    } else if (both_go_on && (pattern[p] == name[n] || pattern[p] == '?' || pattern[p] == '%')) {
      if (pattern[p++] == '%') captured += name[n];
      ++n;
    } else if (after_star && after_star->in_name < name.size()) {
      p = after_star->in_pattern;
      n = ++after_star->in_name;
      captured.resize(after_star->captured);
    } else {
      return std::nullopt;
    }
  }
  return captured;
}

std::string Rooted(std::string_view name) {
  return std::string(name.starts_with('/') ? "" : "/").append(name);
}

}  // namespace

std::optional<std::string> MatchMask(std::string_view pattern, std::string_view name) {
  const bool anchored = pattern.starts_with('*') || pattern.starts_with('/');
  return MatchWhole(std::string(anchored ? "" : "*/").append(pattern), Rooted(name));
}

void PatternIndex::Add(const std::string& pattern) {
  const int number = size_++;
  const auto last_wildcard = pattern.find_last_of(kWildcards);
  if (last_wildcard == std::string::npos) {
    exact_.emplace(pattern, number);
  } else if (last_wildcard == 0 && pattern.starts_with("*/")) {
    tails_.emplace(pattern.substr(1), number);
  } else {
    AddGeneral({number, pattern});
  }
}

// The run with the fewest patterns so far tells names apart best. Every name holds the empty run.
void PatternIndex::AddGeneral(General general) {
  const auto crowding = [&](const std::string& run) {
    const auto found = general_.find(run);
    return std::pair(found == general_.end() ? 0 : found->second.size(), -std::ssize(run));
  };
  const std::string& pattern = general.pattern;
  std::string best;
  for (auto first = pattern.find_first_not_of(kWildcards); first != std::string::npos;) {
    const auto end = pattern.find_first_of(kWildcards, first);
    const std::string run = pattern.substr(first, end - first);
    if (best.empty() || crowding(run) < crowding(best)) best = run;
    first = pattern.find_first_not_of(kWildcards, end);
  }
  run_lengths_.insert(best.size());
  general_[best].push_back(std::move(general));
}

std::optional<int> PatternIndex::FindSimple(const std::string& name) const {
  if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
  const std::string rooted = Rooted(name);
  for (std::size_t slash = 0; slash != std::string::npos; slash = rooted.find('/', slash + 1)) {
    if (const auto found = tails_.find(rooted.substr(slash)); found != tails_.end()) return found->second;
  }
  return std::nullopt;
}

std::optional<int> PatternIndex::Find(const std::string& name) const {
  int best = FindSimple(name).value_or(size_);
  const std::string rooted = Rooted(name);
  for (const std::size_t length : run_lengths_) {
    for (std::size_t first = 0; first + length <= rooted.size() && (first == 0 || length > 0); ++first) {
      const auto listed = general_.find(rooted.substr(first, length));
      if (listed == general_.end()) continue;
      const auto match = std::ranges::find_if(listed->second, [&](const General& general) {
        return general.number >= best || MatchMask(general.pattern, name);
      });
      if (match != listed->second.end()) best = std::min(best, match->number);
    }
  }
  return best < size_ ? std::optional(best) : std::nullopt;
}

}  // namespace senone
