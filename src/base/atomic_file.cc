#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <random>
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

std::string TemporaryName(const std::filesystem::path& path, std::uint32_t number) {
  return path.parent_path() /
         fmt::format(".senone-{}-{:08x}.partial", path.filename().string().substr(0, 100), number);
}

// Returns -1 if the file system has no such files, or there is no /proc through which to name one.
int OpenNameless(const std::filesystem::path& folder) {
  static const bool kCanName = access("/proc/self/fd", F_OK) == 0;
  return kCanName ? open((folder / ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666) : -1;
}

bool NameNameless(int descriptor, const std::string& name) {
  unlink(name.c_str());
  return linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", descriptor).c_str(), AT_FDCWD, name.c_str(),
                AT_SYMLINK_FOLLOW) == 0;
}

// The temporary names in use. Whoever takes one out of its slot owns it, and slots are never freed, so a
// signal handler on another thread reads no freed memory.
struct NameSlot {
  std::atomic<const std::string*> name;
  NameSlot* next;
};
std::atomic<NameSlot*> unfinished;

std::atomic<const std::string*>* Enlist(const std::string& temporary) {
  auto* slot = new NameSlot{new std::string(temporary), unfinished};
  while (!unfinished.compare_exchange_weak(slot->next, slot)) {
  }
  return &slot->name;
}

void RemoveUnfinishedAndDie(int signal) {
  for (NameSlot* slot = unfinished; slot != nullptr; slot = slot->next) {
    if (const std::string* name = slot->name.exchange(nullptr)) unlink(name->c_str());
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

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(FollowLinks(path)) {
  struct stat old{};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  // A rename would get past the old file's write protection.
  if (replaces && access(path_.c_str(), W_OK) != 0) FailWithErrno("cannot write " + path.string());
  descriptor_ = OpenNameless(std::filesystem::path(path_).parent_path());
  if (descriptor_ < 0) {
    temporary_ = TemporaryName(path_, std::random_device()());
    listing_.reset(Enlist(temporary_));
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) FailWithErrno("cannot write " + path.string());
  if (replaces) fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::CloseAs(std::string temporary, Durability durability) {
  Listing listing(Enlist(temporary));
  if ((durability == Durability::kSynced && fsync(descriptor_) != 0) ||
      (temporary_.empty() ? !NameNameless(descriptor_, temporary)
                          : rename(temporary_.c_str(), temporary.c_str()) != 0)) {
    FailWithErrno("cannot write " + path_);
  }
  temporary_ = std::move(temporary);
  listing_ = std::move(listing);
  if (close(std::exchange(descriptor_, -1)) != 0) FailWithErrno("cannot write " + path_);
}

void AtomicFile::SetAside(Durability durability) {
  const std::string name = std::filesystem::path(path_).filename();
  CloseAs(TemporaryName(path_, std::hash<std::string>()(name)), durability);
}

void AtomicFile::Commit(Durability durability) {
  if (descriptor_ >= 0) CloseAs(TemporaryName(path_, std::random_device()()), durability);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) FailWithErrno("cannot write " + path_);
  temporary_.clear();
  listing_.reset();
}

}  // namespace senone
