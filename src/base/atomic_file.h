#pragma once

#include <filesystem>

namespace senone {

// A file that appears whole or not at all: it is written under a temporary name beside its place, then
// renamed. A symbolic link is followed, and a replaced file keeps its permissions.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();  // Without a Commit, removes what was written.

  int Descriptor() const { return descriptor_; }
  void Commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace senone
