#include "support/device_fixture.h"

#include <array>
#include <cstdlib>
#include <string>

#include "cumatrix/open_device.h"

namespace senone {
namespace {

// Opens the GPU when a test first asks for it, and closes it while CUDA's runtime is still there.
class SharedGpu : public testing::Environment {
 public:
  std::shared_ptr<Device> Get() {
    if (!gpu_) gpu_ = OpenGpu();
    return gpu_;
  }
  void TearDown() override { gpu_.reset(); }

 private:
  std::shared_ptr<Device> gpu_;
};

auto* const shared_gpu = static_cast<SharedGpu*>(testing::AddGlobalTestEnvironment(new SharedGpu));

std::unique_ptr<Device> OpenCpuLimitedTo(const char* instruction_set) {
  constexpr const char* kVariable = "SENONE_CPU_ISA";
  const char* setting = std::getenv(kVariable);
  const std::string before = setting == nullptr ? "" : setting;
  setenv(kVariable, instruction_set, /*replace=*/1);
  std::unique_ptr<Device> cpu = OpenCpu(1);
  setenv(kVariable, before.c_str(), /*replace=*/1);
  return cpu;
}

std::shared_ptr<Device> Open(Backend backend) {
  if (backend == Backend::kGpu) return shared_gpu->Get();
  if (backend == Backend::kCpuAvx2) return OpenCpuLimitedTo("avx2");
  if (backend == Backend::kCpuPortable) return OpenCpuLimitedTo("portable");
  return OpenCpu(backend == Backend::kCpuThreads ? 3 : 1);
}

}  // namespace

void PrintTo(Backend backend, std::ostream* out) {
  constexpr std::array kNames = {"Cpu", "CpuThreads", "CpuAvx2", "CpuPortable", "Gpu"};
  *out << kNames.at(static_cast<int>(backend));
}

void DeviceTest::SetUp() {
  device_ = Open(GetParam());
  if (!device_) GTEST_SKIP() << (BuiltWithCuda() ? "this machine has no GPU" : "this build has no CUDA");
  device_->AllowTf32(false);
}

}  // namespace senone
