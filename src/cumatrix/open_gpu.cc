#include <dlfcn.h>

#include "base/log.h"
#include "base/module.h"
#include "cumatrix/open_device.h"

namespace senone {
namespace {

// Asks the driver itself, which is small, before the module pulls in cuBLAS.
bool MachineHasGpu() {
  constexpr int kSuccess = 0, kStubLibrary = 34, kNoDevice = 100;  // Values of CUresult.
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) return false;
  const int status = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"))(0);
  if (status == kNoDevice || status == kStubLibrary) return false;
  if (status != kSuccess)
    Fail("NVIDIA's driver is installed but does not start (CUDA error {}); see nvidia-smi", status);
  return true;
}

}  // namespace

bool BuiltWithCuda() { return SENONE_WITH_CUDA != 0; }

std::unique_ptr<Device> OpenGpu(std::optional<int> turn) {
  if (!BuiltWithCuda() || !MachineHasGpu()) return nullptr;
  return WithContext("the GPU cannot be used (--use-gpu=no runs on the CPU)", [&] {
    return std::unique_ptr<Device>(
        LoadModule<Device*(std::optional<int>)>("libsenone-cuda.so", "SenoneOpenCudaDevice")(turn));
  });
}

}  // namespace senone
