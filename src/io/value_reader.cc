#include "io/value_reader.h"

#include <cstring>

#include "base/log.h"
#include "base/text.h"
#include "io/compressed_matrix.h"
#include "io/size_limits.h"

namespace senone {
namespace {

template <class T>
T FromBytes(std::string_view bytes) {
  T value;
  std::memcpy(&value, &bytes.front(), sizeof value);
  return value;
}

// No more than a damaged size may claim.
void Reserve(Posterior& posterior, int frames) {
  posterior.targets.reserve(std::min(frames, 1 << 16));
  posterior.ends.reserve(std::min(frames, 1 << 16));
}

// The limit leaves room for a single target in each frame that follows, so that their count fits an int.
void EndCheckedFrame(Posterior& posterior) {
  constexpr int kMostTargets = 1 << 30;
  CheckLength(posterior.NumFrames() + 1, "frames");
  if (posterior.targets.size() > kMostTargets) Fail("it has more than {} targets", kMostTargets);
  posterior.EndFrame();
}

// Reads a frame of a binary posterior in one piece, if it has one target and that is in float, as nearly all
// do.
bool TakeSingleTarget(Input& input, Posterior& posterior) {
  constexpr std::string_view kStart("\4\1\0\0\0\4", 6);  // The count, and the width of the id.
  constexpr std::size_t kMassWidth = kStart.size() + sizeof(int), kSize = kMassWidth + 1 + sizeof(float);
  const std::string_view bytes = input.Peek(kSize);
  if (bytes.size() < kSize || !bytes.starts_with(kStart) || bytes[kMassWidth] != sizeof(float)) return false;
  posterior.targets.push_back(
      {FromBytes<int>(bytes.substr(kStart.size())), FromBytes<float>(bytes.substr(kMassWidth + 1))});
  posterior.EndFrame();
  input.Skip(kSize);
  return true;
}

}  // namespace

ValueReader::ValueReader(Input& input) : input_(input), binary_(input.SkipIf(std::string_view("\0B", 2))) {}

std::string_view ValueReader::PeekTag() {
  return (binary_ ? input_.PeekByte() : input_.SkipBlanks()) == '<' ? input_.PeekWord() : std::string_view();
}

std::string ValueReader::Token() {
  std::string token(input_.Word());
  if (token.empty()) Input::FailTruncated();
  if (binary_) input_.Take(1);
  return token;
}

bool ValueReader::AtEnd() { return input_.SkipBlanks() == Input::kEnd; }

int ValueReader::Int() {
  if (!binary_) return Parse<int>(Token());
  const std::string_view bytes = input_.Take(1 + sizeof(int));
  if (bytes[0] != sizeof(int)) Fail("expected a binary whole number, found {}", Quoted(bytes));
  return FromBytes<int>(bytes.substr(1));
}

float ValueReader::Float() {
  if (!binary_) return Parse<float>(Token());
  const std::string_view width = input_.Take(1);
  if (width[0] == sizeof(float)) return FromBytes<float>(input_.Take(sizeof(float)));
  if (width[0] == sizeof(double)) return static_cast<float>(FromBytes<double>(input_.Take(sizeof(double))));
  Fail("expected a binary number, found {}", Quoted(width));
}

bool ValueReader::Bool() {
  const std::string letter = binary_ ? std::string(input_.Take(1)) : Token();
  if (letter != "T" && letter != "F") Fail("expected T or F, found {}", Quoted(letter));
  return letter == "T";
}

int ValueReader::Length(std::string_view unit) {
  const int length = Int();
  CheckLength(length, unit);
  return length;
}

void ValueReader::ExpectOpeningBracket() {
  if (input_.SkipBlanks() == Input::kEnd) Input::FailTruncated();
  if (input_.SkipIf("[")) return;
  if (input_.IsAtAudio() || input_.Peek(5) == "AUDIO")
    Fail("this holds audio; senone-fbank makes features of it");
  Fail("expected '[', found {}", Quoted(input_.PeekWord()));
}

bool ValueReader::SkipClosingBracket() {
  if (input_.SkipBlanks() == Input::kEnd) Input::FailTruncated();
  return input_.SkipIf("]");
}

bool ValueReader::AtEndOfLine() {
  const int next = input_.SkipBlanksInLine();
  return next == '\n' || next == Input::kEnd;
}

template <class Number>
std::vector<Number> ValueReader::TextVector() {
  std::vector<Number> values;
  ExpectOpeningBracket();
  while (!SkipClosingBracket()) {
    CheckLength(std::ssize(values) + 1, "values");
    values.push_back(Parse<Number>(input_.Word(']')));
  }
  return values;
}

std::vector<int> ValueReader::IntVector() {
  if (!binary_) return TextVector<int>();
  std::vector<int> values;
  input_.ReadArray(Length("values"), values);
  return values;
}

void ValueReader::BinaryReals(bool doubles, std::size_t count, std::vector<float>& values) {
  if (!doubles) return input_.ReadArray(count, values);
  std::vector<double> wide;
  input_.ReadArray(count, wide);
  values.assign(wide.begin(), wide.end());
}

std::vector<float> ValueReader::Vector() {
  if (!binary_) return TextVector<float>();
  const std::string tag = Token();
  if (tag == "FM" || tag == "DM" || IsCompressedMatrixTag(tag))
    Fail("expected a vector, but this holds matrices ({})", tag);
  if (tag != "FV" && tag != "DV") Fail("expected a vector, found {}", Quoted(tag));
  std::vector<float> values;
  BinaryReals(tag == "DV", Length("values"), values);
  return values;
}

void ValueReader::Matrix(HostMatrix& matrix) {
  if (!binary_) return TextMatrix(matrix);
  if (input_.PeekByte() == sizeof(int))
    Fail("expected a matrix, but this holds vectors of whole numbers, such as alignments, or posteriors");
  const std::string tag = Token();
  if (tag == "FV" || tag == "DV")
    Fail("expected a matrix, but this holds vectors ({}), such as i-vectors or weights", tag);
  if (IsCompressedMatrixTag(tag)) return ReadCompressedMatrix(input_, tag, matrix);
  if (tag != "FM" && tag != "DM") Fail("expected a matrix, found {}", Quoted(tag));
  matrix.rows = Int();
  matrix.cols = Int();
  CheckMatrixSize(matrix.rows, matrix.cols);
  BinaryReals(tag == "DM", static_cast<std::size_t>(matrix.rows) * matrix.cols, matrix.values);
}

void ValueReader::TextMatrix(HostMatrix& matrix) {
  matrix.rows = matrix.cols = 0;
  matrix.values.clear();
  if (const int first = input_.SkipBlanks(); first >= '0' && first <= '9')
    Fail("expected '[', found {}; does this hold vectors, such as alignments?", Quoted(input_.PeekWord()));
  ExpectOpeningBracket();
  while (!SkipClosingBracket()) TextRow(matrix, ']');
}

void ValueReader::TextRow(HostMatrix& matrix, char closing) {
  int cols = 0;
  for (; !AtEndOfLine() && input_.PeekByte() != closing; ++cols) {
    CheckLength(cols + 1, "columns");
    matrix.values.push_back(Parse<float>(input_.Word(closing)));
  }
  if (closing != '\n' && input_.PeekByte() == Input::kEnd) Input::FailTruncated();
  if (matrix.rows++ == 0) matrix.cols = cols;
  if (cols != matrix.cols) Fail("row {} has {} values, but the first has {}", matrix.rows, cols, matrix.cols);
  CheckMatrixSize(matrix.rows, cols);
}

Posterior ValueReader::SparseTargets() {
  Posterior posterior;
  if (binary_) {
    const int frames = Length("frames");
    Reserve(posterior, frames);
    while (posterior.NumFrames() < frames) {
      if (TakeSingleTarget(input_, posterior)) continue;
      for (int count = Length("targets of a frame"); count > 0; --count)
        posterior.targets.push_back({Int(), Float()});
      EndCheckedFrame(posterior);
    }
    return posterior;
  }
  while (!AtEndOfLine()) {
    ExpectOpeningBracket();
    for (int count = 1; !SkipClosingBracket(); ++count) {
      CheckLength(count, "targets of a frame");
      posterior.targets.push_back({Parse<int>(input_.Word(']')), Parse<float>(input_.Word(']'))});
    }
    EndCheckedFrame(posterior);
  }
  return posterior;
}

Posterior ValueReader::Alignment() {
  Posterior posterior;
  // Unlike a model's, a table's int vector gives each element a size byte, and has no brackets in text.
  const int frames = binary_ ? Length("frames") : 0;
  Reserve(posterior, frames);
  for (int frame = 1; binary_ ? frame <= frames : !AtEndOfLine(); ++frame) {
    CheckLength(frame, "frames");
    posterior.targets.push_back({Int(), 1});
    posterior.EndFrame();
  }
  return posterior;
}

Posterior ValueReader::DenseTargets() {
  HostMatrix matrix;
  Matrix(matrix);
  return Posterior::OfRows(matrix);
}

void ReadWholeInput(std::string_view name, const std::function<void(ValueReader&)>& read) {
  Input input(name);
  WithContext(input.Name(), [&] {
    input.SkipByteOrderMark();
    ValueReader reader(input);
    read(reader);
    input.Finish();
  });
}

}  // namespace senone
