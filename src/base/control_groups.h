// The limits that a container or a scheduler puts on this process. /proc and /sys are looked for under
// `root`.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace senone {

// The folders that may hold limits of a controller, such as "cpu": those of the process's groups and of their
// ancestors, in both versions of control groups.
std::vector<std::filesystem::path> ControlGroups(std::string_view controller,
                                                 const std::filesystem::path& root = "/");

// The CPU time that the process's groups may use, in cores, rounded up. With no quota it is the largest int.
int CpuQuota(const std::filesystem::path& root = "/");

// The default for a number of threads: the cores that the process may run on, or its quota if that is less.
int UsableCores(const std::filesystem::path& root = "/");

}  // namespace senone
