// HTK's script files: entries `physical` or `logical=physical`, perhaps followed by `[first,last]`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace senone {

struct FrameRange {
  int first, last;  // Both are included.
};

struct HtkEntry {
  std::string logical_name;
  std::string path;
  std::optional<FrameRange> range = {};

  static HtkEntry Of(std::string_view text);

  // False if, as part of an entry, the text would be read as a list's own syntax.
  static bool CanName(std::string_view path);

  // For Kaldi's tables: the logical name without its directory and its extension.
  std::string Key() const;
};

struct HtkList {
  std::string name;  // For messages.
  std::vector<HtkEntry> entries = {};

  static HtkList Read(std::string_view name);

  // Fails if two utterances that an MLF could tell apart would be the same to a table of Kaldi's.
  void RequireDistinctKeys() const;
};

}  // namespace senone
