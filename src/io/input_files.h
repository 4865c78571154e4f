#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>

namespace senone {

// The files that a program reads, so that it writes over none of them, under whatever name.
class InputFiles {
 public:
  void Add(const std::string& path);  // One that does not exist is left for its reader to report.
  void RefuseAsOutput(const std::string& path) const;

 private:
  std::set<std::pair<std::uint64_t, std::uint64_t>> files_;  // Devices and inodes.
};

}  // namespace senone
