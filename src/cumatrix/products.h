// The products that a Device runs.
#pragma once

#include <type_traits>
#include <variant>

#include "cumatrix/ops/epilogues.h"

namespace senone {

// A variant of the `Others`, and of each of `Ops` for both storage types.
template <template <class> class... Ops>
struct AtEachPrecision {
  template <class... Others>
  using With = std::variant<Others..., Ops<float>..., Ops<Bf16>...>;
};

// A factor of a product.
template <class T>
struct Operand {
  MatrixView<const T> view;
  bool transposed = false;

  int Rows() const { return transposed ? view.cols : view.rows; }
  int Cols() const { return transposed ? view.rows : view.cols; }
};

template <class T>
Operand<std::remove_const_t<T>> AsIs(MatrixView<T> view) {
  return {view, false};
}

template <class T>
Operand<std::remove_const_t<T>> Transposed(MatrixView<T> view) {
  return {view, true};
}

// The sums of a * b go to the epilogue.
template <class T, class Epilogue>
struct Product {
  Operand<T> a, b;
  Epilogue epilogue;
};

template <class T>
using StoredProduct = Product<T, Store<T>>;
template <class T>
using SlopeProduct = Product<T, StoreThroughSlope<T>>;
template <class T>
using GradientProduct = Product<T, SgdStep>;

using StoredProductOp = AtEachPrecision<StoredProduct>::With<Product<Bf16, Store<float>>>;
using ProductOp =
    AtEachPrecision<StoredProduct, SlopeProduct, GradientProduct>::With<Product<Bf16, Store<float>>>;

}  // namespace senone
