#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_matrix.h"
#include "io/input.h"
#include "io/posterior.h"

namespace senone {

// Reads Kaldi's values, in the encoding that the input shows: binary after the bytes `\0B`, else text.
class ValueReader {
 public:
  explicit ValueReader(Input& input);

  bool IsBinary() const { return binary_; }

  // The next token if it is a <Tag>, else nothing. Valid until the next call.
  std::string_view PeekTag();
  std::string Token();
  bool AtEnd();

  int Int();
  float Float();
  bool Bool();
  std::vector<int> IntVector();  // As in models: `[ 1 2 ]`.
  std::vector<float> Vector();
  void Matrix(HostMatrix& matrix);  // Float, double or compressed. Reuses the matrix's memory.
  // Appends the numbers up to the end of the line, or to the character that closes the matrix.
  void TextRow(HostMatrix& matrix, char closing = '\n');

  // Targets in each of the forms that tables hold them in.
  Posterior SparseTargets();
  Posterior Alignment();  // One id for each frame.
  Posterior DenseTargets();

 private:
  int Length(std::string_view unit);
  void BinaryReals(bool doubles, std::size_t count, std::vector<float>& values);
  template <class Number>
  std::vector<Number> TextVector();
  void TextMatrix(HostMatrix& matrix);
  void ExpectOpeningBracket();
  bool SkipClosingBracket();
  bool AtEndOfLine();

  Input& input_;
  bool binary_;
};

// Opens `name`, lets `read` take its one value, and names it in any error.
void ReadWholeInput(std::string_view name, const std::function<void(ValueReader&)>& read);

}  // namespace senone
