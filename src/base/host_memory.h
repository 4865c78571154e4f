#pragma once

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <memory>

namespace senone {

// The machine's memory, or the limit that a container or scheduler puts on this process, if that is less.
// /proc and /sys are looked for under `root`.
std::size_t HostMemoryBytes(const std::filesystem::path& root = "/");

struct FreeHostBlock {
  void operator()(void* memory) const { std::free(memory); }
};
using HostBlock = std::unique_ptr<void, FreeHostBlock>;

// Bytes that start on a multiple of 128, and are not cleared.
HostBlock AllocateHostBlock(std::size_t bytes);

// Asks for huge pages, where whole ones fit. Touching memory for the first time costs several times less in
// them.
void PreferHugePages(void* memory, std::size_t bytes);

}  // namespace senone
