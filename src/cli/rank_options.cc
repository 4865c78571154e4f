#include "cli/rank_options.h"

#include <chrono>
#include <cstdlib>
#include <thread>
#include <utility>

#include "base/log.h"
#include "cli/training_options.h"
#include "train/spellings.h"

namespace senone {

void RankOptions::Register(CommandLine& command_line, int& block_frames) {
  command_line.AddChoice<Sync>(
      "sync", &sync_, kSyncWords,
      "Under mpirun or srun, whether the ranks merge their models after blocks of updates, sum their "
      "gradients in "
      "every update, or ignore each other (default: bmuf)");
  command_line.Add("block-frames", &block_frames,
                   "A rank's frames in one block of bmuf; 0 to suit the corpus and the ranks", kNotNegative);
  command_line.Add("block-momentum", &block_momentum_, "bmuf's momentum (default: 1 - 1 / ranks)",
                   kMomentumBounds);
}

Sharing RankOptions::Join(const CommandLine& command_line, int block_frames, DeviceOptions& device) {
  if (sync_.value_or(Sync::kBmuf) != Sync::kBmuf && (block_frames != 0 || block_momentum_))
    Fail("--block-frames and --block-momentum are for --sync=bmuf");
  if (!launch_ || sync_ == Sync::kNone || (launch_->count == 1 && !sync_)) {
    LogAsRank(kNoRank);
    return {};
  }
  ranks_ = launch_->Join();
  const std::vector<std::string> commands = ranks_->EachList(command_line.Text());
  if (commands[ranks_->Rank()] != commands[0]) {
    Fail(
        "its command line is not that of rank 0, so they cannot train one model. If each is to train its "
        "own, give "
        "--sync=none");
  }
  device.gpu_turn = ranks_->LocalRank();
  const int fair_threads = FairThreadCount(*ranks_);
  if (device.num_threads == 0 && std::getenv("OMP_NUM_THREADS") == nullptr) device.num_threads = fair_threads;
  Sharing sharing{ranks_.get(), sync_.value_or(Sync::kBmuf)};
  if (sharing.sync == Sync::kBmuf)
    sharing.block_momentum = block_momentum_.value_or(1 - 1 / static_cast<float>(ranks_->Count()));
  return sharing;
}

int RankOptions::Run(Usage usage, int argc, const char* const* argv,
                     const std::function<void(CommandLine&)>& body) {
  const int status = RunProgram(std::move(usage), argc, argv, [&](CommandLine& command_line) {
    launch_ = Launch::Find();
    if (launch_ && launch_->count > 1) LogAsRank(launch_->rank);
    try {
      body(command_line);
    } catch (const Error&) {
      // If rank 0 has the same error, it has time to clean up and to be the only one that says it.
      if (!IsLogged(Severity::kInfo)) std::this_thread::sleep_for(std::chrono::seconds(1));
      throw;
    }
  });
  if (ranks_) ranks_->Leave(status);
  return status;
}

}  // namespace senone
