// One test body for every device. --gtest_filter='*Gpu*' picks the GPU's cases, which skip without one.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <ostream>

#include "base/random.h"
#include "cumatrix/device.h"

namespace senone {

enum class Backend : std::uint8_t { kCpu, kCpuThreads, kCpuAvx2, kCpuPortable, kGpu, kGpuPortable };

void PrintTo(Backend backend, std::ostream* out);

class DeviceTest : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;

  Device& device() const { return *device_; }

  Random random_{20};

 private:
  std::shared_ptr<Device> device_;
};

#define INSTANTIATE_ON(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), testing::PrintToStringParamName())

// The GPU runs twice: with its own kernels, and with those that any GPU has.
#define INSTANTIATE_ON_EACH_DEVICE(Suite) \
  INSTANTIATE_ON(Suite, Backend::kCpu, Backend::kGpu, Backend::kGpuPortable)

// Also with several threads, and with each narrower instruction set.
#define INSTANTIATE_ON_EACH_BACKEND(Suite)                                                             \
  INSTANTIATE_ON(Suite, Backend::kCpu, Backend::kCpuThreads, Backend::kCpuAvx2, Backend::kCpuPortable, \
                 Backend::kGpu)

}  // namespace senone
