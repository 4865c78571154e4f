#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/host_matrix.h"
#include "cumatrix/scalar.h"

namespace senone {

// N neighbouring elements, which a GPU moves in one access. They must start at a multiple of their size.
template <class T, int N>
struct alignas(N * sizeof(T)) Pack {  // NOLINT(bugprone-sizeof-expression): T is never a pointer.
  T values[N];  // NOLINT(modernize-avoid-c-arrays): its alignment and layout are the point.

  NNET_INLINE T& operator[](int i) { return values[i]; }
  NNET_INLINE const T& operator[](int i) const { return values[i]; }
};

template <int N, class T>
NNET_INLINE Pack<T, N> LoadPack(const T* from) {
  if constexpr (N == 1 && std::is_same_v<T, Bf16>) {
    // GCC vectorises no loop that copies a whole struct from memory, so this copies its member.
    Pack<T, N> one;
    one[0].bits = from->bits;
    return one;
  } else if constexpr (N == 1) {
    return {{*from}};
  } else {
    return *reinterpret_cast<const Pack<T, N>*>(from);
  }
}

template <int N, class T>
NNET_INLINE void StoreAsIs(T* to, const Pack<T, N>& values) {
  if constexpr (N == 1) {
    *to = values[0];
  } else {
    *reinterpret_cast<Pack<T, N>*>(to) = values;
  }
}

template <int N, class T>
NNET_INLINE void StorePack(T* to, const Pack<float, N>& values) {
  Pack<T, N> converted;
  for (int i = 0; i < N; ++i) converted[i] = values[i];
  StoreAsIs(to, converted);
}

// A strided row-major matrix that owns nothing. It is passed by value, to kernels too.
// An empty view, `{}`, stands for an optional matrix that is absent.
template <class T>
struct MatrixView {
  T* data = nullptr;
  int rows = 0;
  int cols = 0;
  int stride = 0;  // Elements from one row to the next.

  NNET_INLINE T& operator()(int r, int c) const { return data[std::ptrdiff_t{r} * stride + c]; }
  NNET_INLINE explicit operator bool() const { return data != nullptr; }

  NNET_INLINE MatrixView Rows(int first, int n) const {
    return {data + std::ptrdiff_t{first} * stride, n, cols, stride};
  }
  NNET_INLINE MatrixView Cols(int first, int n) const { return {data + first, rows, n, stride}; }
  NNET_INLINE MatrixView Row(int r) const { return Rows(r, 1); }
  NNET_INLINE MatrixView Col(int c) const { return Cols(c, 1); }

  // Whether every row starts at a multiple of n elements.
  NNET_INLINE bool IsAligned(int n) const {
    return reinterpret_cast<std::uintptr_t>(data) % (n * sizeof(T)) == 0 && stride % n == 0;
  }

  template <std::same_as<const T> U>
  NNET_INLINE operator MatrixView<U>() const {
    return {data, rows, cols, stride};
  }
};

// A read-only view whose T is never deduced, so that a writable view converts to it in a template's call.
template <class T>
using ConstView = MatrixView<const std::type_identity_t<T>>;

inline MatrixView<const float> ViewOf(const HostMatrix& matrix) {
  return {matrix.values.data(), matrix.rows, matrix.cols, matrix.cols};
}

}  // namespace senone
