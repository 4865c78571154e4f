// The GPU's generic launchers for the lists in operations.h.
#pragma once

#include "cumatrix/cuda/gpu.h"
#include "cumatrix/operations.h"

namespace senone {

void LaunchElementOp(const Queue& queue, int rows, int cols, const ElementOp& op);
void LaunchRowOp(const Queue& queue, int rows, int cols, const RowOp& op);
void LaunchColumnOp(const Queue& queue, const ColumnOp& op);

// Writes -rate and decay, which depend on values that only the device has.
void LaunchSgdFactors(const Queue& queue, const SgdStep& step, float* factors);

}  // namespace senone
