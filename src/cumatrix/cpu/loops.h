// The CPU's generic launchers for the lists in operations.h.
#pragma once

#include "cumatrix/cpu/threads.h"
#include "cumatrix/operations.h"

namespace senone {

struct GraphOp;

void RunElementOp(const CpuThreads& threads, int rows, int cols, const ElementOp& op);
void RunRowOp(const CpuThreads& threads, int rows, int cols, const RowOp& op);
void RunColumnOp(const CpuThreads& threads, const ColumnOp& op);
void RunGraphOp(const CpuThreads& threads, const GraphOp& op);

}  // namespace senone
