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

std::vector<TextLine> ReadTextLines(std::string_view name) {
  Input input(name);
  std::vector<TextLine> lines;
  WithContext(input.Name(), [&] {
    while (input.SkipBlanks() != Input::kEnd) {
      input.SkipByteOrderMark();  // On any line: files that were joined with cat keep theirs.
      const std::string line = input.Line().value_or("");
      if (line.empty()) continue;
      const auto blank = std::min(line.find_first_of(kBlanks), line.size());
      lines.push_back({line.substr(0, blank), std::string(Trimmed(std::string_view(line).substr(blank)))});
    }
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
