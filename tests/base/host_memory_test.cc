#include "base/host_memory.h"

#include <sys/resource.h>

#include "base/scratch.h"

namespace senone {
namespace {

using HostMemory = InScratchFolder;

TEST_F(HostMemory, IsTheLeastLimitOfAGroupAndItsAncestors) {
  EXPECT_GT(HostMemoryBytes("."), 1U << 27);
  for (const char* folder : {"proc/self", "sys/fs/cgroup/job/step", "sys/fs/cgroup/memory"})
    std::filesystem::create_directories(folder);
  PutFile("proc/self/cgroup", "0::/job/step\n");
  PutFile("sys/fs/cgroup/job/memory.max", "5000\n");
  PutFile("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(HostMemoryBytes("."), 5000U);
  PutFile("proc/self/cgroup", "5:cpu:/job\n4:memory:/docker/1\n");  // A container sees its group as the root.
  PutFile("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(HostMemoryBytes("."), 7000U);
}

TEST_F(HostMemory, IsWithinUlimit) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer needs terabytes of addresses";
#endif
  const std::size_t half = HostMemoryBytes(".") / 2;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit before{};
    ASSERT_EQ(getrlimit(resource, &before), 0);
    const rlimit lowered{half, before.rlim_max};
    ASSERT_EQ(setrlimit(resource, &lowered), 0);
    const std::size_t bytes = HostMemoryBytes(".");
    ASSERT_EQ(setrlimit(resource, &before), 0);
    EXPECT_EQ(bytes, half);
  }
}

}  // namespace
}  // namespace senone
