#pragma once

#include <string>

namespace senone {

// An entry of a table that could not be read. The key is empty for damage between an archive's entries.
struct SkippedEntry {
  std::string key, reason;
};

}  // namespace senone
