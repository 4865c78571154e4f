#include "cli/device_options.h"

#include "base/control_groups.h"
#include "base/log.h"
#include "train/spellings.h"

namespace senone {

void DeviceOptions::Register(CommandLine& command_line) {
  constexpr int kMostThreads = 1024;
  // Kaldi's `wait` waits for a GPU in exclusive mode; here it is another word for `yes`.
  command_line.AddChoice<UseGpu>("use-gpu", &use_gpu,
                                 {{"true", UseGpu::kYes},
                                  {"false", UseGpu::kNo},
                                  {"wait", UseGpu::kYes},
                                  {"yes", UseGpu::kYes},
                                  {"no", UseGpu::kNo},
                                  {"optional", UseGpu::kOptional}},
                                 yes_needs_gpu ? "With no GPU, yes is an error and optional takes the CPU"
                                               : "With no GPU, yes warns and takes the CPU");
  command_line.AddChoice<Precision>(
      "precision", &precision, kPrecisionWords,
      std::string("Of matrix products; weights and sums stay fp32; int8 is for forward passes on a CPU") +
          (precision ? "" : " (default: bf16 on GPUs from Ampere on, else fp32)"));
  command_line.Add("num-threads", &num_threads, "CPU threads; 0 for one on each core that may be used",
                   {0, kMostThreads});
}

int DeviceOptions::Threads() const { return num_threads > 0 ? num_threads : UsableCores(); }

Compute DeviceOptions::Open() const {
  if (precision == Precision::kInt8 && trains)
    Fail("--precision=int8 is for forward passes; train in fp32 or bf16");
  if (precision == Precision::kInt8 && use_gpu != UseGpu::kNo) Fail("--precision=int8 needs --use-gpu=no");
  std::unique_ptr<Device> device = use_gpu == UseGpu::kNo ? nullptr : OpenGpu(gpu_turn);
  if (!device && use_gpu == UseGpu::kYes) {
    const char* reason = BuiltWithCuda() ? "this machine has no GPU" : "this build has no CUDA";
    if (yes_needs_gpu) Fail("--use-gpu=yes, but {}", reason);
    Warn("--use-gpu=yes, but {}; using the CPU", reason);
  }
  if (!device) device = OpenCpu(num_threads);
  const Precision chosen = precision.value_or(device->FastestPrecision());
  if (chosen == Precision::kBf16 && device->IsGpu() && device->FastestPrecision() != Precision::kBf16) {
    Fail("--precision=bf16 needs a GPU from Ampere on, which {} is not", device->Name());
  }
  device->AllowTf32(chosen == Precision::kTf32);
  device->AllowInt8(chosen == Precision::kInt8);
  const char* name = WordFor(kPrecisionWords, chosen);
  Log("Computing on {}, in {}", device->Name(), name);
  if (!device->HasInstructionsFor(chosen))
    Warn("this CPU has no instructions for {}, so that is not faster than fp32", name);
  return {std::move(device), chosen};
}

}  // namespace senone
