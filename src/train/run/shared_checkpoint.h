// One checkpoint for all ranks, whose file only rank 0 needs to reach.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ranks/ranks.h"
#include "train/run/run_directory.h"

namespace senone {

// RunDirectory::Resume, for every rank. Only rank 0 has the directory. Fails unless all have the same
// identity.
std::optional<Checkpoint> ResumeTogether(Ranks& ranks, const RunDirectory* directory,
                                         const std::map<std::string, std::string>& identity);

// Adds what each rank has of its own to a checkpoint within an epoch.
void AddEachRanksPart(Ranks& ranks, Trainer& trainer, Checkpoint& checkpoint);

}  // namespace senone
