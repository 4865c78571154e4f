// nnet-train as one of several ranks: --sync and its settings, and joining and leaving the others.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "cli/device_options.h"
#include "ranks/launch.h"
#include "ranks/sharing.h"

namespace senone {

class RankOptions {
 public:
  void Register(CommandLine& command_line, int& block_frames);

  // After parsing. It joins the other ranks, if there are any, and gives the device options this rank's GPU
  // and threads. The result has no link yet.
  Sharing Join(const CommandLine& command_line, int block_frames, DeviceOptions& device);

  // RunProgram, but an error ends the other ranks too.
  int Run(Usage usage, int argc, const char* const* argv, const std::function<void(CommandLine&)>& body);

 private:
  std::optional<Launch> launch_;
  std::unique_ptr<Ranks> ranks_;
  std::optional<Sync> sync_;
  std::optional<float> block_momentum_;
};

}  // namespace senone
