#include "io/table_reader.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/unicode.h"

namespace senone {

TableReader::TableReader(std::string_view rspecifier, const HtkOptions& htk)
    : specifier_(TableSpecifier::ForReading(rspecifier)) {
  if (specifier_.mlf) Fail("'{}': an MLF holds labels, so it can only be a trainer's targets", rspecifier);
  if (specifier_.htk) {
    htk_ = std::make_unique<HtkReader>(HtkList::Read(specifier_.name), htk);
    return;
  }
  if (htk.ChangesFeatures())
    Fail("--htk-config would change the features, but '{}' is no htk: table", rspecifier);
  // Nothing is read yet: what writes a named pipe may first have to open another, such as the targets'.
  input_ = std::make_unique<Input>(specifier_.name);
}

TableReader::TableReader(HtkList list, const HtkOptions& htk)
    : specifier_{.htk = true}, htk_(std::make_unique<HtkReader>(std::move(list), htk)) {}

std::string TableReader::Where(std::string_view key) const {
  return fmt::format("{}, utterance {}", Name(), key);
}

bool TableReader::Attempt(const std::string& where, const std::function<void()>& body) const {
  try {
    WithContext(where, body);
    return true;
  } catch (const Error& error) {
    if (!specifier_.permissive) throw;
    Warn("{} (passed over, as the flag 'p' allows)", error.what());
    return false;
  }
}

bool TableReader::NextInArchive(const ReadValue& read) {
  if (damaged_) return false;
  damaged_ = !Attempt(Name(), [&] {
    input_->SkipBlanksAndMarks();
    const std::string_view key = input_->Word();
    if (std::ranges::any_of(key, [](unsigned char byte) { return byte < ' '; })) {
      Fail("expected a key after {}, found {}", entry_.key.empty() ? "the start" : entry_.key, Quoted(key));
    }
    RefuseUnusualSpace(key);
    entry_.key = key;
  });
  if (damaged_ || entry_.key.empty()) return false;
  damaged_ = !Attempt(Where(entry_.key), [&] {
    if (!input_->SkipIf(" ")) input_->SkipIf("\t");
    if (input_->PeekByte() == Input::kEnd) Input::FailTruncated();
    ValueReader reader(*input_);
    read(reader);
  });
  return !damaged_;
}

void TableReader::RequireKaldiTable() const {
  if (htk_) Fail("{}: HTK files can hold only features and dense targets", Name());
}

const ScriptEntry* TableReader::NextEntry() {
  RequireKaldiTable();
  auto entry = WithContext(Name(), [&] { return ReadScriptEntry(*input_); });
  if (!entry) return nullptr;
  entry_ = std::move(*entry);
  return &entry_;
}

bool TableReader::ReadEntry(const ScriptEntry& entry, const ReadValue& read) {
  if (!entry.range.empty()) Fail("{}: only features can be cut by a range", Where(entry.key));
  return Attempt(Where(entry.key), [&] { locations_.Read(entry.location, read); });
}

bool TableReader::NextInHtkList(HostMatrix& matrix) {
  const std::vector<HtkEntry>& entries = htk_->List().entries;
  if (next_htk_entry_ == 0 && !keys_may_clash_) htk_->List().RequireDistinctKeys();
  while (next_htk_entry_ < entries.size()) {
    const HtkEntry& entry = entries[next_htk_entry_++];
    entry_.key = entry.Key();
    logical_name_ = entry.logical_name;
    const auto read = [&] {
      HtkFeatures features = htk_->Read(entry);
      matrix = std::move(features.frames);
      period_ = features.period;
    };
    if (IsWanted() && Attempt(Where(logical_name_), read)) return true;
  }
  return false;
}

bool TableReader::Next(const ReadValue& read) {
  RequireKaldiTable();
  if (specifier_.archive) return NextInArchive(read);
  while (const ScriptEntry* entry = NextEntry()) {
    if (ReadEntry(*entry, read)) return true;
  }
  return false;
}

bool TableReader::NextMatrix(HostMatrix& matrix) {
  if (htk_) return NextInHtkList(matrix);
  const auto read = [&](ValueReader& reader) {
    reader.Matrix(matrix);
    if (!entry_.range.empty()) matrix = CutRange(matrix, entry_.range);
  };
  while (specifier_.archive && NextInArchive(read)) {
    if (IsWanted()) return true;
  }
  while (const ScriptEntry* entry = specifier_.archive ? nullptr : NextEntry()) {
    if (IsWanted() && ReadEntry({entry->key, entry->location, {}}, read)) return true;
  }
  return false;
}

void TableReader::Finish() {
  if (input_ && !damaged_) WithContext(Name(), [&] { input_->Finish(); });
}

}  // namespace senone
