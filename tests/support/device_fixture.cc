#include "support/device_fixture.h"

#include <array>
#include <cstdlib>
#include <map>
#include <string>

#include "cumatrix/open_device.h"

namespace senone {
namespace {

// Opens a device with an environment variable set, which limits what it uses.
template <class Open>
std::unique_ptr<Device> OpenWith(const char* variable, const char* value, Open open) {
  const char* setting = std::getenv(variable);
  const std::string before = setting == nullptr ? "" : setting;
  setenv(variable, value, /*replace=*/1);
  std::unique_ptr<Device> device = open();
  setenv(variable, before.c_str(), /*replace=*/1);
  return device;
}

// Opens the GPU when a test first asks for it, and closes it while CUDA's runtime is still there.
class SharedGpu : public testing::Environment {
 public:
  std::shared_ptr<Device> Get(const char* kernels) {
    std::shared_ptr<Device>& gpu = gpus_[kernels];
    if (!gpu) gpu = OpenWith("SENONE_GPU_KERNELS", kernels, [] { return OpenGpu(); });
    return gpu;
  }
  void TearDown() override { gpus_.clear(); }

 private:
  std::map<std::string, std::shared_ptr<Device>> gpus_;
};

auto* const shared_gpu = static_cast<SharedGpu*>(testing::AddGlobalTestEnvironment(new SharedGpu));

std::shared_ptr<Device> Open(Backend backend) {
  const auto one_thread = [] { return OpenCpu(1); };
  if (backend == Backend::kGpu) return shared_gpu->Get("");
  if (backend == Backend::kGpuPortable) return shared_gpu->Get("portable");
  if (backend == Backend::kCpuAvx2) return OpenWith("SENONE_CPU_ISA", "avx2", one_thread);
  if (backend == Backend::kCpuPortable) return OpenWith("SENONE_CPU_ISA", "portable", one_thread);
  return OpenCpu(backend == Backend::kCpuThreads ? 3 : 1);
}

}  // namespace

void PrintTo(Backend backend, std::ostream* out) {
  constexpr std::array kNames = {"Cpu", "CpuThreads", "CpuAvx2", "CpuPortable", "Gpu", "GpuPortable"};
  *out << kNames.at(static_cast<int>(backend));
}

void DeviceTest::SetUp() {
  device_ = Open(GetParam());
  if (!device_) GTEST_SKIP() << (BuiltWithCuda() ? "this machine has no GPU" : "this build has no CUDA");
  device_->AllowTf32(false);
}

}  // namespace senone
