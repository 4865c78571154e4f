#include "ranks/launch.h"

#include <sched.h>

#include <cstdlib>
#include <utility>

#include "base/control_groups.h"
#include "base/log.h"
#include "base/module.h"
#include "base/text.h"

namespace senone {

// mpirun may itself run under Slurm, so its variables go first. Slurm's count is that of a step: the script
// of a batch job has none. The last pair is that of MPICH's launcher, which Join then refuses in clear words.
std::optional<Launch> Launch::Find() {
  for (const auto& [rank_name, count_name] : {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                              {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
                                              {"PMI_RANK", "PMI_SIZE"}}) {
    const char *rank = std::getenv(rank_name), *count = std::getenv(count_name);
    if (rank != nullptr && count != nullptr)
      return WithContext(count_name, [&] { return Launch{Parse<int>(rank), Parse<int>(count)}; });
  }
  return std::nullopt;
}

std::unique_ptr<Ranks> Launch::Join() const {
  const auto fail_unconnected = [&] {
    Fail(
        "{} processes were started, but Open MPI cannot connect them. Start them with its mpirun or with "
        "srun --mpi=pmix; or give --sync=none, if each is to train a model of its own",
        count);
  };
  // Open MPI would end the process with advice to rebuild it.
  if (std::getenv("PMIX_RANK") == nullptr && std::getenv("PMI_RANK") == nullptr) fail_unconnected();
  const auto open = WithContext("training on several ranks needs Open MPI, and a build that had it",
                                [] { return LoadModule<Ranks*()>("libsenone-mpi.so", "SenoneOpenMpi"); });
  std::unique_ptr<Ranks> ranks(open());
  if (ranks->Count() != count) fail_unconnected();
  return ranks;
}

int FairThreadCount(Ranks& ranks) {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof own, &own) != 0) FailWithErrno("cannot tell which cores may be used");
  const std::vector<cpu_set_t> cores = ranks.Each(own);
  const auto rivals = std::ranges::count_if(ranks.Neighbours(), [&](int rank) {
    cpu_set_t common;
    CPU_AND(&common, &own, &cores[rank]);
    return CPU_COUNT(&common) > 0;
  });
  const int own_quota = CpuQuota() / static_cast<int>(ranks.Neighbours().size());
  return std::max(std::min(CPU_COUNT(&own) / static_cast<int>(rivals), own_quota), 1);
}

}  // namespace senone
