// A Link over NCCL. It is built as a module of its own, which Link::Open loads.
//
// NCCL lets a sum be part of a CUDA graph only if all ranks record and replay it together. Ranks have batches
// of different shapes, and so different graphs; the sums therefore stay outside, and wait for marks within.
#include <nccl.h>

#include <exception>
#include <string>

#include "base/error.h"
#include "ranks/link.h"

namespace senone {
namespace {

void CheckNccl(ncclResult_t result, const char* doing) {
  if (result != ncclSuccess) {
    throw Error(std::string("NCCL failed while ") + doing + ": " + ncclGetErrorString(result) + ". " +
                ncclGetLastError(nullptr));
  }
}

class NcclLink final : public Link {
 public:
  NcclLink(Ranks& ranks, Device& device) : device_(device) {
    ncclUniqueId id{};
    if (ranks.Leads()) CheckNccl(ncclGetUniqueId(&id), "starting");
    CheckNccl(ncclCommInitRank(&ranks_, ranks.Count(), ranks.Each(id).front(), ranks.Rank()),
              "joining the GPUs");
  }
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  // Even ncclCommAbort may wait for the other ranks, so after an error the ending is left to MPI.
  ~NcclLink() override {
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
};

}  // namespace
}  // namespace senone

extern "C" [[gnu::visibility("default")]] senone::Link* SenoneOpenNccl(senone::Ranks& ranks,
                                                                       senone::Device& device) {
  return new senone::NcclLink(ranks, device);
}
