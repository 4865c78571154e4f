#pragma once

#include <memory>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "io/output.h"

namespace senone {

// Files that belong together, such as an archive and its index. None replaces its old version until all are
// complete, and without a Commit none does.
class OutputGroup {
 public:
  // Ends the output, and takes over its file if it has one.
  void Add(Output& output, Durability durability = Durability::kSynced);
  void Commit();

 private:
  std::vector<std::unique_ptr<AtomicFile>> files_;
  std::unordered_set<std::string_view> paths_;  // Those of `files_`.
};

}  // namespace senone
