#pragma once

#include <memory>
#include <optional>

#include "base/host_memory.h"
#include "cumatrix/cpu/quantize.h"
#include "cumatrix/cpu/threads.h"

namespace senone {

// The second factor of many products, put into panels once. A plain product does that each time, which for
// the few rows of a recurrent step costs more than the arithmetic.
struct PackedFactor {
  // Devices that ask for the same factor, as a streaming model's do, share it.
  template <class T>
  static std::shared_ptr<const PackedFactor> Of(const CpuThreads& threads, Operand<T> b, bool in_int8);

  HostBlock panels;
  std::optional<ColumnScales> scales;  // If they are in 8 bits.
};

// PackPanels, on all threads.
template <class T>
void PackAllPanels(const CpuThreads& threads, Operand<T> b, T* panels);

}  // namespace senone
