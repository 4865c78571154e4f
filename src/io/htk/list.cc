#include "io/htk/list.h"

#include <algorithm>
#include <unordered_map>

#include "base/log.h"
#include "base/text.h"
#include "io/htk/names.h"
#include "io/text_table.h"

namespace senone {
namespace {

// Removes a final `open ... close` from the text, and returns what was inside.
std::optional<std::string> CutBracket(std::string& text, char open, char close) {
  const auto at = text.rfind(open);
  if (!text.ends_with(close) || at == std::string::npos) return std::nullopt;
  std::string inside = text.substr(at + 1, text.size() - at - 2);
  text.resize(at);
  return inside;
}

FrameRange ParseFrameRange(const std::string& text) {
  const std::vector<std::string> ends = Split(text, ',');
  if (ends.size() != 2) Fail("expected a range [first,last]");
  const FrameRange range{Parse<int>(ends[0]), Parse<int>(ends[1])};
  if (range.first < 0 || range.first > range.last)
    Fail("the range holds no frames, or starts before frame 0");
  return range;
}

}  // namespace

HtkEntry HtkEntry::Of(std::string_view text) {
  std::string names = NormalizedPath(text);
  return WithContext("the entry " + Quoted(text), [&] {
    CutBracket(names, '{', '}');  // A weight, which TNet does not use either.
    const auto range = CutBracket(names, '[', ']');
    const auto equals = names.find('=');
    HtkEntry entry{names.substr(0, equals), names.substr(equals + 1)};
    if (entry.logical_name.empty() || entry.path.empty())
      Fail("expected FILE or NAME=FILE[first,last], with no blanks");
    if (range) entry.range = ParseFrameRange(*range);
    return entry;
  });
}

bool HtkEntry::CanName(std::string_view path) {
  return std::ranges::none_of(path,
                              [](unsigned char byte) { return byte <= ' ' || byte == '=' || byte == '\\'; });
}

std::string HtkEntry::Key() const {
  const std::string_view part = PortablePart(logical_name), stem = WithoutExtension(part);
  return std::string(stem.empty() ? part : stem);
}

HtkList HtkList::Read(std::string_view name) {
  HtkList list;
  list.name = ForEachWord(name, [&](std::string_view word) { list.entries.push_back(HtkEntry::Of(word)); });
  return list;
}

void HtkList::RequireDistinctKeys() const {
  std::unordered_map<std::string, const HtkEntry*> seen;
  for (const HtkEntry& entry : entries) {
    const auto& [key, first] = *seen.emplace(entry.Key(), &entry).first;
    if (first->logical_name == entry.logical_name) continue;
    Fail("{}: {} and {} would both have the key {}; give them names of their own, as NAME=FILE", name,
         first->logical_name, entry.logical_name, key);
  }
}

}  // namespace senone
