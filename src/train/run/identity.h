#pragma once

#include <map>
#include <string>

#include "train/run/training_run.h"

namespace senone {

// Everything that decides a run's result, by the name that a user knows it by. The device and the number of
// threads are left out, so that a run can move to another machine; they only change the rounding.
std::map<std::string, std::string> IdentityOf(Job& job, const TrainingData& data,
                                              const TrainingRunOptions& options);

}  // namespace senone
