// All that Senone asks of oneDNN: products on the calling thread alone.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>

#include "cumatrix/cpu/vectorize.h"
#include "cumatrix/operations.h"

namespace senone {

// Whether the CPU multiplies such values with instructions of their own.
bool CpuHasBf16();
bool CpuHasInt8();

// A product's first factor is float, Bf16 or unsigned bytes. That decides the other two types.
template <class In>
using WeightFor = std::conditional_t<std::is_integral_v<In>, std::int8_t, In>;
template <class In>
using SumFor = std::conditional_t<std::is_integral_v<In>, std::int32_t, float>;

// Whether oneDNN has a kernel that reads such panels (see panels.h), as it has for AVX-512. If not, panels of
// floats serve as plain matrices, bytes stay untransposed with the panels' padding, and Bf16 cannot be used.
template <class In>
bool HasPanelKernel(InstructionSet set);

// c = alpha a b + beta c, with nothing packed.
void Sgemm(Operand<float> a, Operand<float> b, MatrixView<float> c, float alpha = 1, float beta = 0);

// Keeps a compiled kernel for each shape. One thread uses it at a time, but that may be any thread.
class Matmul {
 public:
  explicit Matmul(InstructionSet set);
  Matmul(Matmul&& other) noexcept;
  ~Matmul();

  // c = a * panels. The rows of a and c have no gaps.
  template <class In>
  void Multiply(MatrixView<const In> a, const WeightFor<In>* panels, MatrixView<SumFor<In>> c);

 private:
  class Kernels;

  InstructionSet instructions_;
  std::unique_ptr<Kernels> kernels_;
};

}  // namespace senone
