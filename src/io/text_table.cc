#include "io/text_table.h"

#include <algorithm>
#include <iterator>
#include <sstream>

#include "base/log.h"
#include "base/text.h"
#include "io/input.h"

namespace senone {

std::vector<std::string> TextLine::Fields() const {
  std::istringstream words(rest);
  return {std::istream_iterator<std::string>(words), {}};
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
      RefuseNoBreakSpace(word);
      visit(word);
    }
  });
  return input.Name();
}

std::vector<TextLine> ReadTextLines(std::string_view name) {
  std::vector<TextLine> lines;
  ForEachLine(name, [&](std::string_view line) {
    RefuseNoBreakSpace(line);
    const std::string_view key = TakeWord(line);
    lines.push_back({std::string(key), std::string(Trimmed(line))});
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
