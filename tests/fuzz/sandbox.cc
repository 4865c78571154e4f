#include "fuzz/sandbox.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/log.h"
#include "fuzz/parts.h"
#include "io/input.h"

extern "C" {

int __real_open(const char* path, int flags, ...);

// Files are created only under names that a target chose.
int __wrap_open(const char* path, int flags, mode_t mode) {
  std::string_view name = path;
  if (name.starts_with("./")) name.remove_prefix(2);
  if ((flags & O_CREAT) != 0 || name == senone::fuzz::kCopy ||
      std::ranges::count(senone::fuzz::kPartNames, name) > 0)
    return __real_open(path, flags, mode);
  errno = EACCES;
  return -1;
}

std::FILE* __wrap_popen(const char* /*command*/, const char* /*mode*/) {
  errno = EACCES;
  return nullptr;
}
}

namespace senone::fuzz {
namespace {

// In case an Input comes to use other calls than those above.
void RequireShutOut(const char* name) {
  try {
    const Input input(name);
  } catch (const Error&) {
    return;
  }
  Fail("the sandbox let '{}' be opened", name);
}

}  // namespace

Sandbox::Sandbox() {
  RequireShutOut("/dev/null");
  RequireShutOut("true |");
  if (std::freopen("/dev/null", "r", stdin) == nullptr) FailWithErrno("cannot close standard input");
  std::string name = std::filesystem::temp_directory_path() / "senone-fuzz-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) FailWithErrno("cannot make " + name);
  folder_ = std::filesystem::absolute(name);
}

Sandbox::~Sandbox() { std::filesystem::remove_all(folder_); }

void Sandbox::Run(std::string_view input, const std::function<void()>& target) const {
  const std::filesystem::path outside =
      std::filesystem::current_path();  // libFuzzer's own paths start there.
  std::filesystem::current_path(folder_);
  std::filesystem::remove(kCopy);
  for (const char* name : kPartNames) {
    const std::string_view mark = kNextPart, part = input.substr(0, input.find(mark));
    Store(name, part);
    input.remove_prefix(std::min(part.size() + mark.size(), input.size()));
  }
  target();
  std::filesystem::current_path(outside);
}

}  // namespace senone::fuzz
