#pragma once

#include "cli/command_line.h"
#include "io/htk/options.h"

namespace senone {

inline void RegisterHtkConfig(CommandLine& command_line, HtkOptions& htk) {
  command_line.AddFile("htk-config",
                       "For htk: tables, a file of TNet's keys, such as STARTFRMEXT and TARGETKIND",
                       [&htk](const std::string& name) { htk = HtkOptions::Read(name); });
}

}  // namespace senone
