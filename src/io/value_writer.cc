#include "io/value_writer.h"

#include <array>
#include <charconv>

namespace senone {

ValueWriter::ValueWriter(Output& output, bool binary) : output_(output), binary_(binary) {
  if (binary_) output_.Write(std::string_view("\0B", 2));
}

template <class Number>
void ValueWriter::WriteNumbers(std::span<const Number> values) {
  if (binary_) return output_.Write({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  for (const Number value : values) {
    std::array<char, 32> text{};
    char* end = std::to_chars(text.begin(), text.end(), value).ptr;
    *end = ' ';
    output_.Write({text.begin(), end + 1});
  }
}

void ValueWriter::Numbers(std::span<const int> values) { WriteNumbers(values); }
void ValueWriter::Numbers(std::span<const float> values) { WriteNumbers(values); }

void ValueWriter::Token(std::string_view token) {
  output_.Write(token);
  output_.Write(" ");
}

void ValueWriter::LineBreak() {
  if (!binary_) output_.Write("\n");
}

void ValueWriter::Int(int value) {
  if (binary_) output_.Write("\4");
  Numbers(std::span(&value, 1));
}

void ValueWriter::Float(float value) {
  if (binary_) output_.Write("\4");
  Numbers(std::span(&value, 1));
}

void ValueWriter::Bool(bool value) {
  output_.Write(value ? "T" : "F");
  if (!binary_) output_.Write(" ");
}

void ValueWriter::DoubleMatrix(const HostMatrix& matrix) {
  if (!binary_) return Matrix(ViewOf(matrix));
  Token("DM");
  Int(matrix.rows);
  Int(matrix.cols);
  WriteNumbers<double>(std::vector<double>(matrix.values.begin(), matrix.values.end()));
}

void ValueWriter::IntVector(std::span<const int> values) {
  if (binary_) {
    Int(static_cast<int>(values.size()));
  } else {
    Token("[");
  }
  Numbers(values);
  if (!binary_) output_.Write("]\n");
}

void ValueWriter::Alignment(std::span<const int> ids) {
  if (binary_) Int(static_cast<int>(ids.size()));
  for (const int id : ids) Int(id);
  LineBreak();
}

void ValueWriter::Vector(std::span<const float> values) {
  Token(binary_ ? "FV" : " [");
  if (binary_) Int(static_cast<int>(values.size()));
  Numbers(values);
  if (!binary_) output_.Write("]\n");
}

void ValueWriter::Matrix(MatrixView<const float> matrix) {
  BeginMatrix(matrix.rows, matrix.cols);
  MatrixRows(matrix);
  EndMatrix();
}

void ValueWriter::BeginMatrix(int rows, int cols) {
  if (!binary_) return output_.Write(rows == 0 ? " [ " : " [");
  Token("FM");
  Int(rows);
  Int(rows == 0 ? 0 : cols);  // Kaldi takes only 0 x 0 for an empty matrix.
}

void ValueWriter::MatrixRows(MatrixView<const float> rows) {
  // As one array, many rows bypass the output's buffer.
  if (binary_ && rows.stride == rows.cols)
    return Numbers(std::span(rows.data, static_cast<std::size_t>(rows.rows) * rows.cols));
  for (int r = 0; r < rows.rows; ++r) {
    if (!binary_) output_.Write("\n  ");
    Numbers(std::span(&rows(r, 0), rows.cols));
  }
}

void ValueWriter::EndMatrix() {
  if (!binary_) output_.Write("]\n");
}

}  // namespace senone
