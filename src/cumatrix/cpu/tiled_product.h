// Products, a tile at a time. A tile's sums go to the epilogue while they are in the cache, and tiles are
// what threads share. No sum is split between tiles.
#pragma once

#include <functional>
#include <vector>

#include "cumatrix/cpu/matmul.h"
#include "cumatrix/cpu/packed_factor.h"
#include "cumatrix/cu_matrix.h"

namespace senone {

class TiledMultiplier {
 public:
  // Gets the sums from (first_row, first_col) on. Any thread may call it, for tiles that do not overlap.
  template <class Sum>
  using TileSink = std::function<void(int first_row, int first_col, MatrixView<const Sum> sums)>;

  TiledMultiplier(Device& device, const CpuThreads& threads);

  // `packed` is null, or else b's panels. Tiles may go straight into `as_they_are`, if that is given, and the
  // sink then does not see them.
  template <class T>
  void Multiply(Operand<T> a, Operand<T> b, const PackedFactor* packed, MatrixView<float> as_they_are,
                const TileSink<float>& sink);

  // With `packed` in 8 bits. Each row's scale is set before its sums come.
  void MultiplyInInt8(MatrixView<const float> a, Operand<float> b, const PackedFactor& packed,
                      RowScale* scales, const TileSink<std::int32_t>& sink);

 private:
  template <class T, class In>
  class Job;

  // What one thread works with.
  struct Workbench {
    Workbench(Device& device, InstructionSet set) : matmul(set), rows(device), panels(device), sums(device) {}

    Matmul matmul;
    DeviceMemory rows, panels, sums;
  };

  const CpuThreads& threads_;
  std::vector<Workbench> benches_;
  DeviceMemory whole_factor_;
};

}  // namespace senone
