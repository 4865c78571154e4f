// How arrays in the memory of the ranks' devices are summed.
#pragma once

#include <memory>
#include <span>

#include "cumatrix/device.h"
#include "ranks/ranks.h"

namespace senone {

class Link {
 public:
  struct Part {
    std::span<float> own, sums;  // On the device.
  };

  // NCCL if every rank has a GPU of its own, and else MPI. Fails if some ranks have a GPU and some have none.
  static std::unique_ptr<Link> Open(Ranks& ranks, Device& device);
  virtual ~Link() = default;

  // Says that the device's work so far forms that part. Parts come in order, from 0. This may be recorded.
  virtual void Offer(int /*number*/, const Part& /*part*/) {}

  // A chance to move data, between the device's operations.
  virtual void Advance() {}

  // After all have been offered, and outside any recording. Each part follows the last in memory. The
  // device's later work sees the sums.
  virtual void Sum(std::span<const Part> parts) = 0;
};

}  // namespace senone
