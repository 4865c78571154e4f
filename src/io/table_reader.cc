#include "io/table_reader.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

TableSpecifier ForReading(std::string_view rspecifier) {
  TableSpecifier specifier = TableSpecifier::Of(rspecifier);
  if (specifier.archive && specifier.script)
    Fail("'{}': a table is read as ark or as scp, not both", rspecifier);
  return specifier;
}

}  // namespace

TableReader::TableReader(std::string_view rspecifier)
    : specifier_(ForReading(rspecifier)), input_(specifier_.name) {
  WithContext(Name(), [&] { input_.SkipByteOrderMark(); });
}

std::string TableReader::Where(std::string_view key) const {
  return fmt::format("{}, utterance {}", Name(), key);
}

bool TableReader::Attempt(const std::string& where, const std::function<void()>& body) const {
  try {
    body();
    return true;
  } catch (const Error& error) {
    if (!specifier_.permissive) Fail("{}: {}", where, error.what());
    Warn("{}: {} (passed over, as the flag 'p' allows)", where, error.what());
    return false;
  }
}

bool TableReader::NextInArchive(const ReadValue& read) {
  if (damaged_) return false;
  damaged_ = !Attempt(Name(), [&] {
    input_.SkipBlanks();
    input_.SkipIf("\xef\xbb\xbf");  // Files that were joined with cat keep their byte order marks.
    const std::string_view key = input_.Word();
    if (std::ranges::any_of(key, [](unsigned char byte) { return byte < ' '; })) {
      Fail("expected a key after {}, found {}", entry_.key.empty() ? "the start" : entry_.key, Quoted(key));
    }
    entry_.key = key;
  });
  if (damaged_ || entry_.key.empty()) return false;
  damaged_ = !Attempt(Where(entry_.key), [&] {
    if (!input_.SkipIf(" ")) input_.SkipIf("\t");
    if (input_.PeekByte() == Input::kEnd) Input::FailTruncated();
    ValueReader reader(input_);
    read(reader);
  });
  return !damaged_;
}

const ScriptEntry* TableReader::NextEntry() {
  auto entry = WithContext(Name(), [&] { return ReadScriptEntry(input_); });
  if (!entry) return nullptr;
  entry_ = std::move(*entry);
  return &entry_;
}

bool TableReader::ReadEntry(const ScriptEntry& entry, const ReadValue& read) {
  if (!entry.range.empty()) Fail("{}: only features can be cut by a range", Where(entry.key));
  return Attempt(Where(entry.key), [&] { locations_.Read(entry.location, read); });
}

bool TableReader::Next(const ReadValue& read) {
  if (specifier_.archive) return NextInArchive(read);
  while (const ScriptEntry* entry = NextEntry()) {
    if (ReadEntry(*entry, read)) return true;
  }
  return false;
}

bool TableReader::NextMatrix(HostMatrix& matrix) {
  const auto read = [&](ValueReader& reader) {
    reader.Matrix(matrix);
    if (!entry_.range.empty()) matrix = CutRange(matrix, entry_.range);
  };
  if (specifier_.archive) return NextInArchive(read);
  while (const ScriptEntry* entry = NextEntry()) {
    if (ReadEntry({entry->key, entry->location, {}}, read)) return true;
  }
  return false;
}

void TableReader::Finish() {
  if (!damaged_) WithContext(Name(), [&] { input_.Finish(); });
}

}  // namespace senone
