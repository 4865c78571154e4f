#include "cumatrix/cpu/threads.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <stdexcept>
#include <vector>

namespace senone {
namespace {

TEST(CpuThreads, RunEachTaskOnceAndNoThreadTwiceAtOnce) {
  for (const int count : {1, 2, 5}) {
    const CpuThreads threads(InstructionSet::kPortable, count);
    std::vector<std::atomic<bool>> busy(count);
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(round % 13);
      threads.Share(round % 13, [&](int task, int thread) {
        EXPECT_FALSE(busy.at(thread).exchange(true));
        ++runs.at(task);
        busy[thread] = false;
      });
      ASSERT_EQ(runs, std::vector(round % 13, 1)) << count << " threads";
    }
  }
}

// No task ends before all have begun, so each has a thread of its own.
TEST(CpuThreads, ThrowWhatAHelperThrewAndGoOn) {
  const CpuThreads threads(InstructionSet::kPortable, 3);
  std::latch all_begun(3);
  const auto fail_on_a_helper = [&](int /*task*/, int thread) {
    all_begun.arrive_and_wait();
    if (thread == 2) throw std::range_error("from a helper");
  };
  EXPECT_THROW(threads.Share(3, fail_on_a_helper), std::range_error);
  std::atomic<int> sum = 0;
  threads.Share(10, [&](int task, int /*thread*/) { sum += task; });
  EXPECT_EQ(sum, 45);
}

}  // namespace
}  // namespace senone
