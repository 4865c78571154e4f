#include "io/input_files.h"

#include <sys/stat.h>

#include <optional>

#include "base/log.h"

namespace senone {
namespace {

std::optional<std::pair<std::uint64_t, std::uint64_t>> RegularFileAt(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return {{status.st_dev, status.st_ino}};
}

}  // namespace

void InputFiles::Add(const std::string& path) {
  if (const auto file = RegularFileAt(path)) files_.insert(*file);
}

void InputFiles::RefuseAsOutput(const std::string& path) const {
  if (const auto file = RegularFileAt(path); file && files_.contains(*file))
    Fail("the output {} is also an input, which is never overwritten; choose another name or folder", path);
}

}  // namespace senone
