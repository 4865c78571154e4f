// Kaldi's scp files: lines of a key and the name to read its value from.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/host_matrix.h"
#include "io/input.h"
#include "io/value_reader.h"

namespace senone {

struct ScriptEntry {
  std::string key;
  std::string location;
  std::string range;  // What stood in `[...]` after the location, if anything.
};

std::optional<ScriptEntry> ReadScriptEntry(Input& script);

// The rows and columns that a range `r0:r1` or `r0:r1,c0:c1` selects, ends included.
HostMatrix CutRange(const HostMatrix& matrix, std::string_view range);

// Opens the locations of a script's entries. It keeps an archive open while entries point into it.
class LocationReader {
 public:
  void Read(const std::string& location, const std::function<void(ValueReader&)>& read);

 private:
  std::string open_path_;
  std::unique_ptr<Input> open_archive_;
};

}  // namespace senone
