#include "base/host_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/control_groups.h"
#include "base/log.h"

namespace senone {
namespace {

constexpr std::size_t kHugePage = 1 << 21;

}  // namespace

// In version 2 of control groups, a limit that is not set reads "max".
std::size_t HostMemoryBytes(const std::filesystem::path& root) {
  std::size_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::filesystem::path& group : ControlGroups("memory", root)) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (std::size_t limit = 0; std::ifstream(group / name) >> limit) bytes = std::min(bytes, limit);
    }
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {  // ulimit -v and -d.
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      bytes = std::min<std::size_t>(bytes, limit.rlim_cur);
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
