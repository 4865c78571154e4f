// --use-gpu, --precision and --num-threads.
#pragma once

#include <cstdint>
#include <optional>

#include "cli/command_line.h"
#include "cumatrix/open_device.h"

namespace senone {

enum class UseGpu : std::uint8_t { kYes, kNo, kOptional };

struct DeviceOptions {
  UseGpu use_gpu = UseGpu::kOptional;
  // Kaldi's scripts hard-code `yes`, so its program names only warn if there is no GPU.
  bool yes_needs_gpu = false;
  std::optional<Precision> precision = {};  // If not given, the device's fastest.
  int num_threads = 0;
  bool trains = true;
  std::optional<int> gpu_turn = {};  // See OpenGpu.

  void Register(CommandLine& command_line);
  Compute Open() const;
  int Threads() const;  // For work on the host.
};

}  // namespace senone
