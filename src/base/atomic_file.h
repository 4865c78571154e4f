#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace senone {

// Whether a file is on the disk before it gets its name. Waiting for that costs more than writing a small
// file, and matters only if the machine itself goes down.
enum class Durability : std::uint8_t { kSynced, kCached };

// A file that appears whole or not at all: it is written under a temporary name beside its place, then
// renamed. A symbolic link is followed, and a replaced file keeps its permissions.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();  // Without a Commit, removes what was written.

  // From now on, a signal that asks the process to end first removes what has not been committed.
  static void CleanUpOnSignals();

  int Descriptor() const { return descriptor_; }
  void Commit(Durability durability = Durability::kSynced);

 private:
  struct Delist {
    void operator()(std::atomic<const std::string*>* slot) const;
  };

  std::filesystem::path path_;
  std::filesystem::path temporary_;
  std::unique_ptr<std::atomic<const std::string*>, Delist> listing_;  // Where a signal finds `temporary_`.
  int descriptor_ = -1;
};

}  // namespace senone
