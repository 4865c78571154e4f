#include "train/run/shared_checkpoint.h"

#include <fstream>
#include <sstream>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

std::string PrefixOf(int rank) { return fmt::format("rank {}/", rank); }

void RequireSameIdentity(Ranks& ranks, const std::map<std::string, std::string>& identity) {
  for (const auto& [name, value] : identity) {
    const std::vector<std::string> values = ranks.EachList(value);
    const auto other =
        std::ranges::find_if(values, [&](const std::string& each) { return each != values[0]; });
    if (other != values.end())
      Fail("ranks 0 and {} do not have the same {}; are their machines and files alike?",
           other - values.begin(), name);
  }
}

void TakeOwnPart(int rank, Checkpoint& checkpoint) {
  if (checkpoint.frames_of_ranks.empty()) return;
  checkpoint.epoch_so_far.own_frames = checkpoint.frames_of_ranks.at(rank);
  auto& tensors = checkpoint.within_epoch.tensors;
  const std::string prefix = PrefixOf(rank);
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) tensors[name.substr(prefix.size())] = tensor;
  }
}

}  // namespace

std::optional<Checkpoint> ResumeTogether(Ranks& ranks, const RunDirectory* directory,
                                         const std::map<std::string, std::string>& identity) {
  RequireSameIdentity(ranks, identity);
  std::optional<Checkpoint> checkpoint = ranks.Leads() ? directory->Resume(identity) : std::nullopt;
  if (ranks.Count() == 1 || !ranks.Any(checkpoint.has_value())) return checkpoint;

  std::stringstream file;
  if (ranks.Leads()) file << std::ifstream(directory->File(kCheckpoint), std::ios::binary).rdbuf();
  std::string bytes = std::move(file).str();
  ranks.FromLeader(bytes);
  if (!ranks.Leads()) {
    Input input(
        [stream = std::make_shared<std::istringstream>(std::move(bytes))](char* to, std::size_t most) {
          return stream->rdbuf()->sgetn(to, static_cast<std::streamsize>(most));
        });
    checkpoint = ReadCheckpoint(input);
  }
  if (checkpoint) TakeOwnPart(ranks.Rank(), *checkpoint);
  return checkpoint;
}

void AddEachRanksPart(Ranks& ranks, Trainer& trainer, Checkpoint& checkpoint) {
  if (ranks.Count() == 1) return;
  checkpoint.frames_of_ranks = ranks.Each(checkpoint.epoch_so_far.own_frames);
  for (const auto& [name, own] : trainer.Carried()) {
    const std::vector<int> rows = ranks.Each(own.rows), cols = ranks.Each(own.cols);
    std::vector<std::vector<float>> values = ranks.EachList(own.values);
    for (int rank = 1; rank < ranks.Count(); ++rank) {
      if (rows[rank] > 0)
        checkpoint.within_epoch.tensors[PrefixOf(rank) + name] = {rows[rank], cols[rank],
                                                                  std::move(values[rank])};
    }
  }
}

}  // namespace senone
