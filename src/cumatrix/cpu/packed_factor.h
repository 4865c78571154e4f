#pragma once

#include <map>
#include <memory>
#include <optional>

#include "cumatrix/cpu/matmul.h"
#include "cumatrix/cpu/quantize.h"
#include "cumatrix/cu_matrix.h"

namespace senone {

// The second factor of many products, laid out once for oneDNN's kernels. A plain product does that each
// time, which for the few rows of a recurrent step costs more than the arithmetic.
class PackedFactor {
 public:
  // Rows go through in blocks of at most this many. So their sums stay in the cache, and oneDNN, which
  // compiles a kernel for each number of rows, sees few.
  static constexpr int kBlockRows = 256;

  // What all of a device's factors work with.
  struct Workshop {
    Workshop(Device& owner, InstructionSet set) : device(owner), instructions(set) {}

    Device& device;
    InstructionSet instructions;
    Matmul matmul{device};
    DeviceMemory inputs{device}, sums{device}, integer_sums{device};
  };

  template <class T>
  PackedFactor(Workshop& workshop, Operand<T> b, bool in_int8);

  // a * b for one block of rows. It lies in `wanted`, if that is given and can be written directly, and else
  // in the workshop until its next product.
  template <class T>
  MatrixView<const float> Multiply(MatrixView<const T> a, MatrixView<float> wanted);

 private:
  // Devices that pin the same weights, as a streaming model's do, share this.
  struct Packed {
    dnnl::memory weights;
    std::optional<ColumnScales> scales;  // If they are in 8 bits.
  };

  template <class T>
  Packed PackWeights(Operand<T> b, bool in_int8) const;
  template <class In, class Sum>
  void Run(MatrixView<In> a, MatrixView<Sum> c);

  Workshop& shop_;
  int inner_, cols_;
  std::shared_ptr<const Packed> packed_;
  std::map<int, Matmul::Plan> plans_;  // By the number of rows.
};

}  // namespace senone
