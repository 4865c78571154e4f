// A Link over NCCL. It is built as a module of its own, which Link::Open loads.
//
// NCCL lets a sum be part of a CUDA graph only if all ranks record and replay it together. Ranks have batches
// of different shapes, and so different graphs; the sums therefore stay outside, and wait for marks within.
#include "ranks/nccl/nccl_link.h"

#include <nccl.h>

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "base/error.h"
#include "ranks/fail_together.h"

namespace senone {
namespace {

void CheckNccl(ncclResult_t result, const char* doing) {
  if (result != ncclSuccess && result != ncclInProgress) {
    throw Error(std::string("NCCL failed while ") + doing + ": " + ncclGetErrorString(result) + ". " +
                ncclGetLastError(nullptr));
  }
}

// Fails if NCCL's own threads have met an error. Returns whether they are still at work on a call.
bool IsBusy(ncclComm_t communicator, const char* doing) {
  ncclResult_t state = ncclSuccess;
  CheckNccl(ncclCommGetAsyncError(communicator, &state), doing);
  CheckNccl(state, doing);
  return state == ncclInProgress;
}

ncclUniqueId NewCommonId(Ranks& ranks) {
  ncclUniqueId id{};
  FailTogether(ranks, [&] {
    if (ranks.Leads()) CheckNccl(ncclGetUniqueId(&id), "starting");
  });
  return ranks.Each(id).front();
}

// If one rank fails to join a blocking communicator, the others wait for it for ever. This one does not
// block, so they can be told. It is not kept, because NCCL would then start a thread for every sum.
void JoinOnTrial(Ranks& ranks) {
  constexpr const char* kDoing = "joining the GPUs";
  const ncclUniqueId id = NewCommonId(ranks);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  std::unique_ptr<ncclComm, decltype(&ncclCommAbort)> trial(nullptr, ncclCommAbort);
  FailTogether(ranks, [&] {
    ncclComm_t made = nullptr;
    const ncclResult_t result = ncclCommInitRankConfig(&made, ranks.Count(), id, ranks.Rank(), &config);
    trial.reset(made);
    CheckNccl(result, kDoing);
  });
  for (bool busy = true; ranks.Any(busy);) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    FailTogether(ranks, [&] { busy = IsBusy(trial.get(), kDoing); });
  }
}

class NcclLink final : public Link {
 public:
  NcclLink(Ranks& ranks, Device& device, const Watchdog::OnFault& on_fault) : device_(device) {
    CheckNccl(ncclCommInitRank(&ranks_, ranks.Count(), NewCommonId(ranks), ranks.Rank()), "joining the GPUs");
    // After a fault of the network a sum never ends, and nothing else tells of it. Asking only reads atomic
    // flags, and takes no lock here because the main thread may be stuck inside NCCL.
    watchdog_.emplace([this] { IsBusy(ranks_, "summing"); }, on_fault);
  }
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  // Even ncclCommAbort may wait for the other ranks, so after an error the ending is left to MPI.
  ~NcclLink() override {
    watchdog_.reset();
    if (std::uncaught_exceptions() == 0) ncclCommDestroy(ranks_);
  }

  void Offer(int number, const Part& /*part*/) override { device_.Mark(number); }

  void Sum(std::span<const Part> parts) override {
    for (int number = 0; const Part& part : parts) {
      device_.AfterMark(number++, [&](void* stream) {
        CheckNccl(ncclAllReduce(part.own.data(), part.sums.data(), part.own.size(), ncclFloat, ncclSum,
                                ranks_, static_cast<cudaStream_t>(stream)),
                  "summing");
      });
    }
    device_.Join();
  }

 private:
  Device& device_;
  ncclComm_t ranks_ = nullptr;
  std::optional<Watchdog> watchdog_;
};

}  // namespace
}  // namespace senone

extern "C" [[gnu::visibility("default")]] void SenoneTryNccl(senone::Ranks& ranks) {
  senone::JoinOnTrial(ranks);
}

extern "C" [[gnu::visibility("default")]] senone::Link* SenoneOpenNccl(
    senone::Ranks& ranks, senone::Device& device, const senone::Watchdog::OnFault& on_fault) {
  return new senone::NcclLink(ranks, device, on_fault);
}
