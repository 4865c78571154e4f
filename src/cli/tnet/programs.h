// The `main` of each of TNet's programs.
#pragma once

#include <cstdint>

namespace senone {

// TNet has most programs twice. The name of the one for a GPU ends in Cu.
enum class TnetDevice : std::uint8_t { kCpu, kGpu };

int RunTNet(TnetDevice device, int argc, const char* const* argv);
int RunTRecurrentCu(int argc, const char* const* argv);
int RunTFeaCat(TnetDevice device, int argc, const char* const* argv);
int RunTNorm(TnetDevice device, int argc, const char* const* argv);

}  // namespace senone
