// How this process was started: by hand, or by mpirun or srun as one of several.
#pragma once

#include <memory>
#include <optional>

#include "ranks/ranks.h"

namespace senone {

struct Launch {
  int rank, count;

  // From the variables that a launcher sets. Nothing if there was none.
  static std::optional<Launch> Find();

  // Only this call loads MPI. It waits for the other ranks.
  std::unique_ptr<Ranks> Join() const;
};

// The threads that this rank should use so that all on its machine, together, have one for each core.
int FairThreadCount(Ranks& ranks);

}  // namespace senone
