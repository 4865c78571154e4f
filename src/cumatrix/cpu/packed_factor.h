#pragma once

#include <map>
#include <memory>
#include <optional>

#include "cumatrix/cpu/quantize.h"
#include "cumatrix/cpu/threads.h"

namespace senone {

// The second factor of many products, put into panels once. A plain product does that each time, which for
// the few rows of a recurrent step costs more than the arithmetic.
struct PackedFactor {
  std::shared_ptr<void> panels;
  std::optional<ColumnScales> scales;  // If they are in 8 bits.
};

// One device's source of them.
class FactorPacker {
 public:
  explicit FactorPacker(const CpuThreads& threads) : threads_(threads) {}

  // Devices that ask for the same factor, as a streaming model's do, share it.
  template <class T>
  std::shared_ptr<const PackedFactor> Pack(Operand<T> b, bool in_int8);

 private:
  template <class T>
  PackedFactor PackAnew(Operand<T> b, bool in_int8);
  PackedFactor PackInInt8(Operand<float> b);
  std::shared_ptr<void> UnusedBlock(std::size_t bytes);

  const CpuThreads& threads_;
  // By size. Training packs a recurrence's weights for each pass, and fresh pages would double the cost.
  std::multimap<std::size_t, std::shared_ptr<void>> blocks_;
};

// PackPanels, on all threads.
template <class T>
void PackAllPanels(const CpuThreads& threads, Operand<T> b, T* panels);

}  // namespace senone
