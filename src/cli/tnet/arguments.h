// TNet's option syntax: `-X value`, `--KEY=value` and `-C file`, before the feature files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/htk/settings.h"

namespace senone {

struct TnetArguments {
  bool echo = false;  // -A
  std::vector<std::string> config_files;
  std::vector<std::string> feature_files;
};

// Gives the options to the settings. The configuration files are only listed.
TnetArguments ParseTnetArguments(std::span<const std::string> words, HtkSettings& settings);

// A line for each option.
std::string TnetOptionHelp(const HtkSettings& settings);

}  // namespace senone
