#include "io/text_table.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"
#include "io/input.h"

namespace senone {

TextLine TextLine::Of(std::string_view line) {
  const std::vector<std::string_view> words = SplitAtSpaces(line);
  if (words.empty()) return {};
  if (words.size() == 1) return {std::string(words[0]), {}};
  return {std::string(words[0]), std::string(words[1].begin(), words.back().end())};
}

std::vector<std::string> TextLine::Fields() const {
  const std::vector<std::string_view> words = SplitAtSpaces(rest);
  return {words.begin(), words.end()};
}

std::string_view TakeWord(std::string_view& text) {
  const auto* const first = std::ranges::find_if_not(text, IsBlank);
  const auto* const end = std::find_if(first, text.end(), IsBlank);
  text = {end, text.end()};
  return {first, end};
}

std::string ForEachLine(std::string_view name, const std::function<void(std::string_view)>& visit) {
  Input input(name);
  WithContext(input.Name(), [&] {
    while (const auto line = input.Line()) visit(*line);
  });
  return input.Name();
}

std::string ForEachWord(std::string_view name, const std::function<void(std::string_view)>& visit) {
  Input input(name);
  WithContext(input.Name(), [&] {
    while (input.SkipBlanksAndMarks() != Input::kEnd) {
      const std::string_view word = input.Word();
      RequireText(word);
      RefuseUnusualSpace(word);
      visit(word);
    }
  });
  return input.Name();
}

std::vector<TextLine> ReadTextLines(std::string_view name) {
  std::vector<TextLine> lines;
  ForEachLine(name, [&](std::string_view line) {
    if (TextLine parts = TextLine::Of(line); !parts.key.empty()) lines.push_back(std::move(parts));
  });
  return lines;
}

TextTable::TextTable(std::string_view name)
    : name_(name == "-" ? "standard input" : name), lines_(ReadTextLines(name)) {
  for (const TextLine& line : lines_) {
    if (!index_.emplace(line.key, index_.size()).second) Fail("{}: the key occurs twice", Where(line.key));
  }
}

std::string TextTable::Where(std::string_view key) const {
  return fmt::format("{}, utterance {}", name_, key);
}

const TextLine* TextTable::Find(const std::string& key) const {
  const auto found = index_.find(key);
  return found == index_.end() ? nullptr : &lines_[found->second];
}

}  // namespace senone
