#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "cumatrix/cuda/lanes.h"

namespace senone {

// Pinned memory that uploads pass through, so that the host need not wait for the work queued before them.
// A full ring is what keeps the host from running ever further ahead of the GPU.
class StagingRing {
 public:
  StagingRing() { std::ranges::generate(copied_, MakeEvent); }

  void Upload(cudaStream_t stream, std::byte* to, const std::byte* from, std::size_t bytes) {
    for (std::size_t done = 0; done < bytes; done += kSlotBytes, next_ = (next_ + 1) % kSlots) {
      const std::size_t size = std::min(kSlotBytes, bytes - done);
      std::byte* slot = static_cast<std::byte*>(memory_.get()) + next_ * kSlotBytes;
      Check(cudaEventSynchronize(copied_[next_].get()), "running earlier work");
      std::memcpy(slot, from + done, size);
      Check(cudaMemcpyAsync(to + done, slot, size, cudaMemcpyHostToDevice, stream), "uploading");
      Check(cudaEventRecord(copied_[next_].get(), stream), "recording an event");
    }
  }

 private:
  static constexpr std::size_t kSlots = 24, kSlotBytes = std::size_t{2} << 20;

  PinnedMemory memory_ = AllocatePinned(kSlots * kSlotBytes);
  std::array<Event, kSlots> copied_;
  std::size_t next_ = 0;
};

}  // namespace senone
