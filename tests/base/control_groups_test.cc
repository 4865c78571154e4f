#include "base/control_groups.h"

#include <limits>

#include "base/scratch.h"

namespace senone {
namespace {

class CpuQuotas : public InScratchFolder {
 protected:
  static void Put(const std::filesystem::path& name, std::string_view text) {
    std::filesystem::create_directories(name.parent_path());
    PutFile(name, text);
  }

  static constexpr int kNone = std::numeric_limits<int>::max();
};

TEST_F(CpuQuotas, OfVersion2AreTheLeastOfAGroupAndItsAncestors) {
  EXPECT_EQ(CpuQuota("."), kNone);
  Put("proc/self/cgroup", "0::/job:7/step\n");
  Put("sys/fs/cgroup/job:7/step/cpu.max", "max 100000\n");
  EXPECT_EQ(CpuQuota("."), kNone);
  Put("sys/fs/cgroup/job:7/cpu.max", "250000 100000\n");
  EXPECT_EQ(CpuQuota("."), 3);
  Put("sys/fs/cgroup/job:7/step/cpu.max", "5000 50000\n");
  EXPECT_EQ(CpuQuota("."), 1);
  EXPECT_EQ(UsableCores("."), 1);
}

// A container sees its group as the root.
TEST_F(CpuQuotas, OfVersion1AreFoundUnderJoinedControllers) {
  Put("proc/self/cgroup", "3:cpuset:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/\n");
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CpuQuota("."), kNone);
  Put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
  EXPECT_EQ(CpuQuota("."), 4);
}

}  // namespace
}  // namespace senone
