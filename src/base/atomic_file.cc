#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <random>
#include <tuple>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

// Where a write to `path` would land, even if that file does not exist yet.
std::filesystem::path FollowLinks(std::filesystem::path path) {
  constexpr int kMostLinks = 40;  // Linux's own limit.
  for (int links = 0; std::filesystem::is_symlink(path); ++links) {
    if (links == kMostLinks) Fail("cannot write {}: too many levels of symbolic links", path.string());
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return path;
}

// The temporary names in use. Whoever takes one out of its slot owns it, so that a signal handler on another
// thread never reads one that is being freed.
std::array<std::atomic<const std::string*>, 16> unfinished;

std::atomic<const std::string*>* Enlist(const std::filesystem::path& temporary) {
  auto name = std::make_unique<const std::string>(temporary);
  for (auto& slot : unfinished) {
    if (const std::string* vacant = nullptr; slot.compare_exchange_strong(vacant, name.get())) {
      std::ignore = name.release();
      return &slot;
    }
  }
  Fail("cannot write more than {} files at once", unfinished.size());
}

void RemoveUnfinishedAndDie(int signal) {
  for (auto& slot : unfinished) {
    if (const std::string* name = slot.exchange(nullptr)) unlink(name->c_str());
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void AtomicFile::CleanUpOnSignals() {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGXCPU}) {
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) std::signal(signal, RemoveUnfinishedAndDie);  // Else as under nohup.
  }
}

void AtomicFile::Delist::operator()(std::atomic<const std::string*>* slot) const {
  delete slot->exchange(nullptr);
}

AtomicFile::AtomicFile(const std::filesystem::path& path)
    : path_(FollowLinks(path)),
      temporary_(path_.parent_path() / fmt::format(".senone-{}-{:08x}.partial",
                                                   path_.filename().string().substr(0, 100),
                                                   std::random_device()())),
      listing_(Enlist(temporary_)) {
  struct stat old{};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  // A rename would get past the old file's write protection.
  if (replaces && access(path_.c_str(), W_OK) != 0) FailWithErrno("cannot write " + path.string());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) FailWithErrno("cannot write " + path.string());
  if (replaces) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::Commit(Durability durability) {
  if ((durability == Durability::kSynced && fsync(descriptor_) != 0) ||
      close(std::exchange(descriptor_, -1)) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) {
    FailWithErrno("cannot write " + path_.string());
  }
  temporary_.clear();
}

}  // namespace senone
