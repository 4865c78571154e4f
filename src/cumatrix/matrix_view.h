#pragma once

#include <concepts>
#include <cstddef>

#include "base/host_matrix.h"
#include "cumatrix/scalar.h"

namespace senone {

// A strided row-major matrix that owns nothing. It is passed by value, to kernels too.
// An empty view, `{}`, stands for an optional matrix that is absent.
template <class T>
struct MatrixView {
  T* data = nullptr;
  int rows = 0;
  int cols = 0;
  std::ptrdiff_t stride = 0;  // Elements from one row to the next.

  NNET_INLINE T& operator()(int r, int c) const { return data[r * stride + c]; }
  NNET_INLINE explicit operator bool() const { return data != nullptr; }

  NNET_INLINE MatrixView Rows(int first, int n) const { return {data + first * stride, n, cols, stride}; }
  NNET_INLINE MatrixView Cols(int first, int n) const { return {data + first, rows, n, stride}; }
  NNET_INLINE MatrixView Row(int r) const { return Rows(r, 1); }
  NNET_INLINE MatrixView Col(int c) const { return Cols(c, 1); }

  template <std::same_as<const T> U>
  NNET_INLINE operator MatrixView<U>() const {  // NOLINT(google-explicit-constructor): as T* to const T*.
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
