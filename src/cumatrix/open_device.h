#pragma once

#include <memory>
#include <optional>

#include "cumatrix/device.h"

namespace senone {

struct Compute {
  std::unique_ptr<Device> device;
  Precision precision;
};

// For the calling thread. Decaying state and momentum reach denormal numbers, which many CPUs handle a
// hundred times slower.
void FlushDenormals();

// With 0 threads, one for each core that the process may use, or as OMP_NUM_THREADS says.
std::unique_ptr<Device> OpenCpu(int num_threads = 0);

// The GPU with the most free memory; or, for processes that take a machine's GPUs in turn, the one for that
// turn. Null if the machine has none or the build has no CUDA; an Error if there is one that cannot be used.
// Only this call loads CUDA's libraries.
std::unique_ptr<Device> OpenGpu(std::optional<int> turn = {});

bool BuiltWithCuda();

}  // namespace senone
