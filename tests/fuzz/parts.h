// An input of the fuzzer's stands for several files, such as a list and the archive that it points into.
#pragma once

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

namespace senone::fuzz {

// The parts of an input become the files of these names, in order. Those that it lacks are empty.
constexpr std::array<const char*, 4> kPartNames{"a", "b", "c", "d"};
constexpr const char* kNextPart = "\n====\n";

inline void Store(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

inline std::string Load(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace senone::fuzz
