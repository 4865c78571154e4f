#include "io/script.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/text_table.h"

namespace senone {
namespace {

// The first index and the count that `first:last` or `:` selects out of `size`.
std::pair<int, int> Interval(std::string_view text, int size, int overshoot) {
  if (Trimmed(text) == ":") return {0, size};
  const auto ends = Split(text, ':');
  if (ends.size() != 2) Fail("expected a range 'first:last', found {}", Quoted(text));
  const int first = Parse<int>(Trimmed(ends[0])), last = Parse<int>(Trimmed(ends[1]));
  if (first < 0 || first > last || first >= size || last - overshoot >= size) {
    Fail("the range {} does not fit a size of {}", text, size);
  }
  return {first, std::min(last, size - 1) - first + 1};
}

}  // namespace

std::optional<ScriptEntry> ReadScriptEntry(Input& script) {
  const auto line = script.Line();
  if (!line) return std::nullopt;
  auto [key, location] = TextLine::Of(*line);
  if (location.empty()) Fail("the line {} needs a key and a file name", Quoted(*line));
  ScriptEntry entry{std::move(key), std::move(location), {}};
  if (const auto bracket = entry.location.rfind('[');
      entry.location.ends_with(']') && bracket != std::string::npos) {
    entry.range = entry.location.substr(bracket + 1, entry.location.size() - bracket - 2);
    entry.location.resize(bracket);
  }
  return entry;
}

HostMatrix CutRange(const HostMatrix& matrix, std::string_view range) {
  constexpr int kRowOvershoot = 3;  // Segment times round up past the last frame; Kaldi allows this much.
  const auto parts = Split(range, ',');
  if (parts.size() > 2) Fail("the range {} has more than two parts", Quoted(range));
  const auto [first_row, rows] = Interval(parts[0], matrix.rows, kRowOvershoot);
  const auto [first_col, cols] = Interval(parts.size() == 2 ? parts[1] : ":", matrix.cols, 0);
  return matrix.Block(first_row, rows, first_col, cols);
}

void LocationReader::Read(const std::string& location, const std::function<void(ValueReader&)>& read) {
  const FilePosition position = FilePosition::Of(location);
  if (!position.offset) return ReadWholeInput(location, read);
  if (!open_archive_ || open_path_ != position.path) {
    open_archive_ = std::make_unique<Input>(location);
    open_path_ = position.path;
  }
  WithContext(location, [&] {
    open_archive_->Seek(*position.offset);
    ValueReader reader(*open_archive_);
    read(reader);
  });
}

}  // namespace senone
