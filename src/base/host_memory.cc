#include "base/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

constexpr std::size_t kHugePage = 1 << 21;

}  // namespace

// A line of /proc/self/cgroup is id:controllers:group. Version 2 of control groups names no controllers. The
// limits of a group's ancestors hold too, and one that is not set reads "max".
std::size_t HostMemoryBytes(const std::filesystem::path& root) {
  std::size_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = Split(line, ':');
    if (fields.size() != 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    std::filesystem::path folder = root / "sys/fs";
    for (const auto& step : "cgroup" / std::filesystem::path(fields[1] + fields[2]).relative_path()) {
      folder /= step;
      std::ifstream file(folder / (fields[1].empty() ? "memory.max" : "memory.limit_in_bytes"));
      if (std::size_t limit = 0; file >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

HostBlock AllocateHostBlock(std::size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= kHugePage ? kHugePage : 128, bytes) != 0)
    Fail("out of memory: another {} MB were needed", bytes >> 20);
  PreferHugePages(memory, bytes);
  return HostBlock(memory);
}

void PreferHugePages(void* memory, std::size_t bytes) {
  if (std::align(kHugePage, kHugePage, memory, bytes) != nullptr)
    madvise(memory, bytes - bytes % kHugePage, MADV_HUGEPAGE);
}

}  // namespace senone
