#pragma once

#include "cumatrix/cuda/lanes.h"

namespace senone {

// A Transfer with a stream and pinned memory of its own.
class PinnedTransfer final : public Transfer {
 public:
  PinnedTransfer(Device& device, Lanes& lanes)
      : device_(device), lanes_(lanes), own_(device, /*urgent=*/false) {}
  ~PinnedTransfer() override { cudaStreamSynchronize(own_.stream.get()); }

  void Start(const void* from, std::size_t bytes) override {
    if (bytes > capacity_) {
      memory_.reset();
      capacity_ = bytes + bytes / 4;
      memory_ = AllocatePinned(capacity_);
    }
    device_.Join();
    Lanes::Order(lanes_.Current(), own_);
    Check(cudaMemcpyAsync(memory_.get(), from, bytes, cudaMemcpyDeviceToHost, own_.stream.get()),
          "downloading");
  }

  const void* Await() override {
    Check(cudaStreamSynchronize(own_.stream.get()), "running earlier work");
    return memory_.get();
  }

 private:
  Device& device_;
  Lanes& lanes_;
  Lanes::Lane own_;
  PinnedMemory memory_;
  std::size_t capacity_ = 0;
};

}  // namespace senone
