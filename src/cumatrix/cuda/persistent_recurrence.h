#pragma once

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/device.h"

namespace senone {

// A bfloat16 recurrence as one kernel for each pass, between batched products. Returns false, having done
// nothing, for a layer that should go step by step; all of a layer's phases get the same answer.
//
// No clip lies between a cell's output m and its projection r = Wm m, so the gates can take (Wr Wm) m' and
// the kernel needs one exchange a step. r and its derivative are then products over the whole batch.
bool RecurPersistently(Device& device, const Queue& queue, RecurrencePhase phase, const RecurrenceOp& op);

// Whether that kernel leaves next to no multiprocessor for other work.
bool FillsGpu(const GpuTraits& gpu, const RecurrenceOp& op);

}  // namespace senone
