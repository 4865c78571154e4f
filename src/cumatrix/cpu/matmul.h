// oneDNN's matmul primitive, which unlike its sgemm takes bfloat16, 8-bit integers and packed weights.
#pragma once

#include <cstdint>
#include <oneapi/dnnl/dnnl.hpp>
#include <type_traits>

#include "cumatrix/cu_matrix.h"

namespace senone {

// Whether the CPU multiplies such values with instructions of their own.
bool CpuHasBf16();
bool CpuHasInt8();

// One thread uses it at a time, but that may be any thread.
class Matmul {
 public:
  struct Plan {
    dnnl::matmul primitive;
    dnnl::memory::desc scratch;
  };

  explicit Matmul(Device& device) : scratch_(device) {}

  // A matrix as oneDNN sees it.
  template <class T>
  dnnl::memory Wrap(MatrixView<T> view, bool transposed = false) const {
    const dnnl::memory::dims dims{transposed ? view.cols : view.rows, transposed ? view.rows : view.cols};
    const dnnl::memory::dims strides{transposed ? 1 : view.stride, transposed ? view.stride : 1};
    return {{dims, TypeOf<std::remove_const_t<T>>(), strides},
            engine_,
            const_cast<std::remove_const_t<T>*>(view.data)};
  }

  // A copy of b in the layout that products like a * b = c read fastest.
  dnnl::memory Packed(const dnnl::memory& a, dnnl::memory b, const dnnl::memory& c);

  Plan PlanFor(const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c) const;

  // c = a * b, for matrices of the layouts that it was planned with.
  void Run(const Plan& plan, const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c);

 private:
  template <class T>
  static dnnl::memory::data_type TypeOf() {
    using Type = dnnl::memory::data_type;
    if constexpr (std::is_same_v<T, float>) return Type::f32;
    if constexpr (std::is_same_v<T, Bf16>) return Type::bf16;
    if constexpr (std::is_same_v<T, std::int32_t>) return Type::s32;
    return std::is_signed_v<T> ? Type::s8 : Type::u8;
  }

  dnnl::matmul::primitive_desc Describe(const dnnl::memory::desc& a, const dnnl::memory::desc& b,
                                        const dnnl::memory::desc& c) const;

  static dnnl::engine SharedEngine();  // So that packed weights serve every Matmul.

  dnnl::engine engine_ = SharedEngine();
  dnnl::stream stream_{engine_};
  DeviceMemory scratch_;
};

}  // namespace senone
