#pragma once

#include <functional>
#include <utility>

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/device.h"

namespace senone {

// A bfloat16 recurrence as one kernel for each pass, between batched products.
//
// No clip lies between a cell's output m and its projection r = Wm m, so the gates can take (Wr Wm) m' and the
// kernel needs one exchange a step. r and its derivative are then products over the whole batch.
class PersistentRecurrence {
 public:
  PersistentRecurrence(Device& device, std::function<Queue()> here) : device_(device), here_(std::move(here)) {}

  // Both return false, having done nothing, if the layer does not fit on this GPU's chip. They always agree.
  bool Forward(const RecurrenceOp& op) const;
  bool Backward(const RecurrenceOp& op) const;

 private:
  Device& device_;
  std::function<Queue()> here_;
};

}  // namespace senone
