#pragma once

#include <cstddef>
#include <filesystem>

namespace senone {

// The machine's memory, or the limit that a container or scheduler puts on this process, if that is less.
// /proc and /sys are looked for under `root`.
std::size_t HostMemoryBytes(const std::filesystem::path& root = "/");

}  // namespace senone
