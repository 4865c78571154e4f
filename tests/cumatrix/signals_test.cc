#include <gtest/gtest.h>
#include <sys/time.h>

#include <atomic>
#include <csignal>
#include <cstdint>

#include "cumatrix/cu_math.h"
#include "cumatrix/open_device.h"

namespace senone {
namespace {

std::atomic<int> signals_handled, signals_off_the_stack;
std::atomic<std::uintptr_t> test_frame;

void NoteWhereTheStackIs(int /*signal*/) {
  constexpr std::uintptr_t kStackBytes = 1 << 23;
  ++signals_handled;
  if (test_frame - reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) > kStackBytes)
    ++signals_off_the_stack;
}

TEST(CpuProducts, LeaveNoSignalHandlerToRunOnTheHeap) {
  const std::unique_ptr<Device> cpu = OpenCpu(1);
  const CuMatrix<float> a(*cpu, 256, 256), b(*cpu, 256, 256), c(*cpu, 256, 256);
  const StepValues step{.learn_rate = 1, .num_frames = 1};
  test_frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const auto before = std::signal(SIGALRM, NoteWhereTheStackIs);
  constexpr itimerval kOften{{0, 200}, {0, 200}}, kNever{};
  setitimer(ITIMER_REAL, &kOften, nullptr);
  while (signals_handled < 200) {
    Gemm(*cpu, Transposed(a.View()), AsIs(b.View()), SgdStep{{c.View()}, {}, &step, 1, 0, 0, 0, 0});
    Gemm(*cpu, 1, AsIs(a.View()), Transposed(b.View()), 0, c.View());
  }
  setitimer(ITIMER_REAL, &kNever, nullptr);
  std::signal(SIGALRM, before);
  EXPECT_EQ(signals_off_the_stack, 0);
}

}  // namespace
}  // namespace senone
