#pragma once

#include <span>
#include <string_view>

#include "cumatrix/matrix_view.h"
#include "io/output.h"

namespace senone {

// Writes Kaldi's values, with Kaldi's line layout. Text has the fewest digits that restore each float.
class ValueWriter {
 public:
  ValueWriter(Output& output, bool binary);  // Starts binary output with `\0B`.

  void Token(std::string_view token);
  void LineBreak();  // Nothing in binary.
  void Int(int value);
  void Float(float value);
  void Bool(bool value);
  void IntVector(std::span<const int> values);
  void Vector(std::span<const float> values);
  void Matrix(MatrixView<const float> matrix);
  void DoubleMatrix(const HostMatrix& matrix);
  void Alignment(std::span<const int> ids);  // An int vector as tables hold it.

  // A matrix in parts: its start, all its rows in any number of calls, and its end.
  void BeginMatrix(int rows, int cols);
  void MatrixRows(MatrixView<const float> rows);
  void EndMatrix();

  // The numbers alone, with no size or brackets.
  void Numbers(std::span<const int> values);
  void Numbers(std::span<const float> values);

 private:
  template <class Number>
  void WriteNumbers(std::span<const Number> values);

  Output& output_;
  bool binary_;
};

}  // namespace senone
