#include "ranks/link.h"

#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/module.h"
#include "ranks/fail_together.h"
#include "ranks/nccl/nccl_link.h"

namespace senone {
namespace {

// For CPUs, whose work is done by the time that it is offered.
class HostLink final : public Link {
 public:
  explicit HostLink(Ranks& ranks) : ranks_(ranks) {}

  void Offer(int /*number*/, const Part& part) override { ranks_.StartSums(part.own, part.sums); }
  void Advance() override { ranks_.AdvanceSums(); }
  void Sum(std::span<const Part> /*parts*/) override { ranks_.AwaitSums(); }

 private:
  Ranks& ranks_;
};

// For GPUs that NCCL cannot join: through the host's memory.
class StagedLink final : public Link {
 public:
  StagedLink(Ranks& ranks, Device& device)
      : ranks_(ranks), device_(device), download_(device.NewTransfer()) {}

  void Sum(std::span<const Part> parts) override {
    const std::span<const float> own(parts.front().own.begin(), parts.back().own.end());
    sums_.resize(own.size());
    download_->Start(own.data(), own.size_bytes());
    ranks_.StartSums({static_cast<const float*>(download_->Await()), own.size()}, sums_);
    ranks_.AwaitSums();
    device_.Upload(parts.front().sums.data(), sums_.data(), own.size_bytes());
  }

 private:
  Ranks& ranks_;
  Device& device_;
  std::unique_ptr<Transfer> download_;
  std::vector<float> sums_;
};

// Only the main thread may call MPI, and it is waiting. The launcher ends the other ranks when this one
// exits.
void EndJob(const Error& error) {
  LogText(Severity::kError, error.what());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

std::unique_ptr<Link> Link::Open(Ranks& ranks, Device& device) {
  const std::vector<std::string> gpus = ranks.EachList(device.Serial());
  const auto cpus = std::ranges::count(gpus, "");
  if (cpus == ranks.Count()) return std::make_unique<HostLink>(ranks);
  if (cpus > 0) {
    Fail("rank {} has no GPU, but others have; start ranks only where there is one, or give --use-gpu=no",
         std::ranges::find(gpus, "") - gpus.begin());
  }

  TryNccl* try_nccl = nullptr;
  OpenNccl* open_nccl = nullptr;
  try {
    FailTogether(ranks, [&] {
      if (std::set(gpus.begin(), gpus.end()).size() < gpus.size()) Fail("some ranks share a GPU");
      try_nccl = LoadModule<TryNccl>("libsenone-nccl.so", "SenoneTryNccl");
      open_nccl = LoadModule<OpenNccl>("libsenone-nccl.so", "SenoneOpenNccl");
    });
    try_nccl(ranks);
  } catch (const Error& error) {
    Warn("NCCL cannot be used ({}), so sums go through the host and MPI, which is slower", error.what());
    return std::make_unique<StagedLink>(ranks, device);
  }
  Log("The GPUs are joined by NCCL");
  return std::unique_ptr<Link>(open_nccl(ranks, device, EndJob));
}

}  // namespace senone
