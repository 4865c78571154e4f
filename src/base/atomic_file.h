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

// A file that appears whole or not at all: it is written beside its place, then renamed. Until it is complete
// it has no name, so that not even SIGKILL leaves it behind; on file systems such as NFS, which cannot do
// that, it has a temporary one. A symbolic link is followed, and a replaced file keeps its permissions.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();  // Without a Commit, removes what was written.

  // From now on, a signal that asks the process to end first removes what has not been committed.
  static void CleanUpOnSignals();

  const std::string& Path() const { return path_; }
  int Descriptor() const { return descriptor_; }

  // Closes the file, so that any number can wait for their Commit. Its temporary name follows from its path,
  // so the next try replaces what a killed process has left.
  void SetAside(Durability durability);
  void Commit(Durability durability = Durability::kSynced);

 private:
  struct Delist {
    void operator()(std::atomic<const std::string*>* slot) const;
  };

  using Listing = std::unique_ptr<std::atomic<const std::string*>, Delist>;

  void CloseAs(std::string temporary, Durability durability);

  std::string path_;
  std::string temporary_;  // Empty while it has no name, and once it has its own.
  Listing listing_;        // Where a signal finds `temporary_`.
  int descriptor_ = -1;
};

}  // namespace senone
