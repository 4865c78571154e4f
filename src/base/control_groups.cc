#include "base/control_groups.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "base/text.h"

namespace senone {

// A line of /proc/self/cgroup is id:controllers:group. Version 2 names no controllers.
std::vector<std::filesystem::path> ControlGroups(std::string_view controller,
                                                 const std::filesystem::path& root) {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = Split(line, ':');
    if (fields.size() < 3) continue;
    const std::string& controllers = fields[1];
    if (!controllers.empty() && !std::ranges::contains(Split(controllers, ','), controller)) continue;
    const std::filesystem::path group = line.substr(fields[0].size() + controllers.size() + 2);
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const auto& step : group.relative_path()) folders.push_back(folders.back() / step);
  }
  return folders;
}

// A group may run for `quota` microseconds in every `period`. No quota reads "max" in version 2, and -1 in 1.
int CpuQuota(const std::filesystem::path& root) {
  std::int64_t cores = std::numeric_limits<int>::max();
  for (const std::filesystem::path& group : ControlGroups("cpu", root)) {
    std::int64_t quota = 0, period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      std::ifstream(group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(cores);
}

int UsableCores(const std::filesystem::path& root) {
  cpu_set_t allowed;
  const bool fits = sched_getaffinity(0, sizeof allowed, &allowed) == 0;  // The set holds 1,024 cores.
  return std::min(fits ? CPU_COUNT(&allowed) : static_cast<int>(std::thread::hardware_concurrency()),
                  CpuQuota(root));
}

}  // namespace senone
