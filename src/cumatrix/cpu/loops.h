// The CPU's generic launchers for the lists in operations.h.
#pragma once

#include "cumatrix/cpu/vectorize.h"
#include "cumatrix/operations.h"

namespace senone {

void RunElementOp(InstructionSet set, int rows, int cols, const ElementOp& op);
void RunRowOp(InstructionSet set, int rows, int cols, const RowOp& op);
void RunColumnOp(InstructionSet set, const ColumnOp& op);

}  // namespace senone
