// Linear algebra on views. A vector is a matrix of one row or one column, and an offset is a slice of a view.
#pragma once

#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include "cumatrix/cu_matrix.h"
#include "cumatrix/device.h"

namespace senone {

inline void RequireShapes(bool agree) {
  if (!agree) throw std::logic_error("the shapes of an operation's matrices do not agree");
}

template <class A, class B>
void RequireSameShape(MatrixView<A> a, MatrixView<B> b) {
  RequireShapes(a.rows == b.rows && a.cols == b.cols);
}

// The matrix that an epilogue writes.
template <class Epilogue>
auto DestinationOf(const Epilogue& epilogue) {
  if constexpr (std::is_same_v<Epilogue, SgdStep>) {
    return epilogue.weights.whole;
  } else {
    return epilogue.out;
  }
}

// Products.

template <class T, class Epilogue>
void Gemm(Device& device, Operand<T> a, Operand<T> b, const Epilogue& epilogue) {
  const auto out = DestinationOf(epilogue);
  RequireShapes(a.Cols() == b.Rows() && a.Cols() > 0 && out.rows == a.Rows() && out.cols == b.Cols());
  if (out.rows > 0 && out.cols > 0) device.Multiply(Product<T, Epilogue>{a, b, epilogue});
}

// c = alpha a b + beta c. With beta = 0, c is not read.
inline void Gemm(Device& device, float alpha, Operand<float> a, Operand<float> b, float beta,
                 MatrixView<float> c) {
  Gemm(device, a, b, Store<float>{c, alpha, beta == 0 ? MatrixView<float>{} : c, beta});
}

// y = alpha a x + beta y, for row vectors x and y.
inline void Gemv(Device& device, float alpha, Operand<float> a, ConstView<float> x, float beta,
                 MatrixView<float> y) {
  RequireShapes(x.rows == 1);
  Gemm(device, alpha, AsIs(x), {a.view, !a.transposed}, beta, y);
}

// a += alpha x' y, for row vectors x and y.
inline void Ger(Device& device, float alpha, ConstView<float> x, ConstView<float> y, MatrixView<float> a) {
  RequireShapes(x.rows == 1);
  Gemm(device, alpha, Transposed(x), AsIs(y), 1, a);
}

// Element by element. The output may be one of the inputs.

template <class In, class Epilogue>
void MapElements(Device& device, MatrixView<In> in, const Epilogue& epilogue) {
  RequireSameShape(in, DestinationOf(epilogue));
  device.Apply(in.rows, in.cols, Map<std::remove_const_t<In>, Epilogue>{in, epilogue});
}

template <class In, class Out>
void Copy(Device& device, MatrixView<In> in, MatrixView<Out> out) {
  MapElements(device, in, Store<Out>{out});
}

template <class T>
void SetAll(Device& device, MatrixView<T> out, float value) {
  device.Apply(out.rows, out.cols, Fill<T>{out, value});
}

template <class T>
void Activate(Device& device, Activation f, ConstView<T> x, MatrixView<T> y) {
  MapElements(device, x, Store<T>{.out = y, .activation = f});
}

// dx = dy f'(x), given y = f(x).
template <class T>
void DiffActivation(Device& device, Activation f, ConstView<T> y, ConstView<T> dy, MatrixView<T> dx) {
  RequireSameShape(y, dy);
  MapElements(device, dy, StoreThroughSlope<T>{dx, y, f});
}

template <class T>
void Sigmoid(Device& device, ConstView<T> x, MatrixView<T> y) {
  Activate(device, Activation::kSigmoid, x, y);
}

template <class T>
void Tanh(Device& device, ConstView<T> x, MatrixView<T> y) {
  Activate(device, Activation::kTanh, x, y);
}

template <class T>
void DiffSigmoid(Device& device, ConstView<T> y, ConstView<T> dy, MatrixView<T> dx) {
  DiffActivation(device, Activation::kSigmoid, y, dy, dx);
}

template <class T>
void DiffTanh(Device& device, ConstView<T> y, ConstView<T> dy, MatrixView<T> dx) {
  DiffActivation(device, Activation::kTanh, y, dy, dx);
}

// Adds a row vector to every row.
inline void AddToRows(Device& device, ConstView<float> row, MatrixView<float> a) {
  RequireSameShape(row, a.Row(0));
  MapElements(device, a, Store<float>{.out = a, .bias = row.data});
}

// Adds a column vector to every column.
inline void AddToColumns(Device& device, ConstView<float> column, MatrixView<float> a) {
  RequireSameShape(column, a.Col(0));
  device.Apply(a.rows, a.cols, AddColumn{column, a});
}

// out(r, :) = in(indices[r], :). The indices are on the device.
inline void CopyRows(Device& device, ConstView<float> in, const int* indices, MatrixView<float> out) {
  RequireShapes(in.cols == out.cols);
  device.Apply(out.rows, out.cols, GatherRows{in, indices, out});
}

template <class T>
void Softmax(Device& device, ConstView<T> x, MatrixView<T> y) {
  RequireSameShape(x, y);
  device.ApplyToRows(x.rows, x.cols, SoftmaxRow<T>{x, y});
}

// Reductions.

// Reduces each column into the epilogue's one row. A tall matrix goes in two rounds, which keeps a GPU busy
// and the rounding error small.
template <class Source, class Epilogue>
void ReduceEachColumn(Device& device, Reducer reducer, const Source& terms, const Epilogue& epilogue) {
  constexpr int kRowsInOneRound = 1536;
  const int rows = terms.values.rows;
  RequireShapes(rows > 0);
  RequireSameShape(terms.values.Row(0), DestinationOf(epilogue));
  if (rows <= kRowsInOneRound)
    return device.ApplyToColumns(ReduceColumns<Source, Epilogue>{reducer, terms, rows, epilogue});
  const int rows_per_part = std::max(kRowsInOneRound / 3, static_cast<int>(std::sqrt(rows)));
  const MatrixView<float> parts = device.Scratch(CeilDiv(rows, rows_per_part), terms.values.cols);
  device.ApplyToColumns(ReduceColumns<Source, Store<float>>{reducer, terms, rows_per_part, {parts}});
  device.ApplyToColumns(ReduceColumns<Terms<float>, Epilogue>{reducer, {parts}, parts.rows, epilogue});
}

enum class Statistic : std::uint8_t { kSum, kMin, kMax, kMean };

// The shape of `out` says over what: one row gets each column's statistic, one column each row's, and a
// single element that of the whole matrix.
void Reduce(Device& device, Statistic statistic, ConstView<float> in, MatrixView<float> out);

}  // namespace senone
