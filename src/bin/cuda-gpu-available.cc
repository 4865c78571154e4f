#include "base/log.h"
#include "cli/command_line.h"
#include "cumatrix/cu_math.h"
#include "cumatrix/open_device.h"

int main(int argc, char** argv) {
  using namespace senone;
  const Usage usage{"cuda-gpu-available", "",
                    "Ends with status 0 if Senone can compute on a GPU here, and with 1 if there is none.",
                    "&& echo yes"};
  return RunProgram(usage, argc, argv, [](CommandLine& command_line) {
    command_line.Parse(0, 0);
    const std::unique_ptr<Device> gpu = OpenGpu();
    if (!gpu) {
      Warn("{}. To train on the CPU, give Kaldi's script --skip-cuda-check true",
           BuiltWithCuda() ? "this machine has no GPU" : "this build has no CUDA");
      throw Exit{1};
    }
    // A GPU that opens may still lack the kernels for its architecture.
    const HostMatrix values{1, 2, {1, 2}};
    if (CuMatrix<float>(*gpu, values).ToHost() != values) Fail("the {} gives wrong results", gpu->Name());
    Log("The {} is available", gpu->Name());
  });
}
