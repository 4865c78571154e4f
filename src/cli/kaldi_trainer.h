// Kaldi's four one-epoch trainers, as option tables over the one engine.
#pragma once

#include <functional>
#include <string>

#include "cli/command_line.h"
#include "train/single_epoch.h"

namespace senone {

// `configure` sets the program's own defaults and adds its own options.
int RunKaldiTrainer(const std::string& program, const std::string& description, int argc,
                    const char* const* argv,
                    const std::function<void(CommandLine&, SingleEpochOptions&)>& configure);

}  // namespace senone
