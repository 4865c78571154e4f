#include "io/htk/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/log.h"
#include "base/text.h"
#include "io/htk/names.h"
#include "io/text_table.h"

namespace senone {
namespace {

bool SameKey(std::string_view a, std::string_view b) {
  const auto bare = [](std::string_view key) {
    std::string letters = LowerCase(key);
    std::erase_if(letters, [](char byte) { return byte == '-' || byte == '_' || IsBlank(byte); });
    return letters;
  };
  return bare(a) == bare(b);
}

bool MayStandInKey(unsigned char byte) {
  return std::isalnum(byte) != 0 || IsBlank(byte) || byte == '-' || byte == '_' || byte == ':';
}

template <class Number>
Number RequireBetween(Number value, Number lowest, Number highest) {
  const bool fits = value >= lowest && value <= highest;  // NaN does not.
  if (!fits) Fail("{} is not between {} and {}", value, lowest, highest);
  return value;
}

}  // namespace

void HtkSettings::Add(Key key, std::string fallback, Setter set) {
  entries_.push_back({std::move(key), std::move(fallback), std::move(set)});
}

void HtkSettings::Add(Key key, bool* value) {
  AddChoice<bool>(std::move(key), value, {{"TRUE", true}, {"FALSE", false}, {"T", true}, {"F", false}});
  entries_.back().is_boolean = true;
}

void HtkSettings::Add(Key key, std::string* value) {
  Add(std::move(key), *value, [=](const std::string& text) { *value = text; });
}

void HtkSettings::Add(Key key, int* value, int lowest, int highest) {
  Add(std::move(key), std::to_string(*value), [=](const std::string& text) {
    char* end = nullptr;
    const std::int64_t number = std::strtoll(text.c_str(), &end, 0);
    if (text.empty() || *end != '\0')
      Fail("expected a whole number, which is octal if it starts with 0, found {}", Quoted(text));
    *value = static_cast<int>(RequireBetween<std::int64_t>(number, lowest, highest));
  });
}

void HtkSettings::Add(Key key, float* value, float lowest, float highest) {
  Add(std::move(key), fmt::to_string(*value),
      [=](const std::string& text) { *value = RequireBetween(Parse<float>(text), lowest, highest); });
}

std::size_t HtkSettings::IndexOf(const std::string& text, const std::vector<std::string>& words) {
  const auto found =
      std::ranges::find_if(words, [&](const auto& word) { return SameIgnoringCase(word, text); });
  if (found == words.end()) Fail("expected one of {}, found {}", fmt::join(words, ", "), Quoted(text));
  return found - words.begin();
}

bool HtkSettings::Give(std::string_view key, Value value) {
  const auto entry =
      std::ranges::find_if(entries_, [&](const Entry& each) { return SameKey(each.key.name, key); });
  if (entry == entries_.end()) return false;
  const auto earlier = values_.find(entry->key.name);
  if (earlier == values_.end() || earlier->second.source <= value.source)
    values_[entry->key.name] = std::move(value);
  return true;
}

void HtkSettings::ReadFile(std::string_view name, std::string_view prefix) {
  std::vector<std::string> unknown;
  ForEachLine(name, [&](std::string_view line) {
    line = Trimmed(line.substr(0, line.find('#')));
    if (line.empty()) return;
    const auto equals = line.find('=');
    if (equals == std::string_view::npos || !std::ranges::all_of(line.substr(0, equals), MayStandInKey))
      Fail("expected a line 'KEY = value', with a key of plain letters and digits, found {}", Quoted(line));
    const auto colon = line.rfind(':', equals);
    const bool prefixed = colon != std::string_view::npos;
    if (prefixed && !SameKey(line.substr(0, colon), prefix)) return;
    const std::string_view key = Trimmed(line.substr(0, equals).substr(colon + 1));
    const Value value{std::string(Unquoted(Trimmed(line.substr(equals + 1)))),
                      prefixed ? Source::kFileWithPrefix : Source::kFile, fmt::format("{}: {}", name, key)};
    if (!Give(key, value)) unknown.push_back(Quoted(key));
  });
  if (!unknown.empty()) Log("{}: these keys have no meaning here: {}", name, fmt::join(unknown, ", "));
}

void HtkSettings::Apply() const {
  for (const Entry& entry : entries_) {
    if (const auto given = values_.find(entry.key.name); given != values_.end())
      WithContext(given->second.where, [&] { entry.set(given->second.text); });
  }
}

}  // namespace senone
