#include "io/table_reader.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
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

TableReader::TableReader(std::unique_ptr<MatrixSource> source) : source_(std::move(source)) {}

const std::string& TableReader::Name() const {
  return source_ ? source_->Name() : htk_ ? htk_->List().name : input_->Name();
}

std::string TableReader::Where(std::string_view key) const {
  return fmt::format("{}, utterance {}", Name(), key);
}

// An empty key stands for the table as a whole.
bool TableReader::Attempt(const std::string& key, const std::function<void()>& body) {
  return WithContext(key.empty() ? Name() : Where(key), [&] {
    try {
      body();
      return true;
    } catch (const Error& error) {
      if (!specifier_.permissive) throw;
      Skip(key, error.what());
      return false;
    }
  });
}

void TableReader::Skip(const std::string& key, std::string reason) {
  // That is no fault of the entry, and to skip it would make the result depend on the machine. WithContext
  // and FailWithErrno have made it an Error like any other.
  if (reason.contains(": out of memory") || reason.ends_with(std::strerror(ENOMEM))) throw Error(reason);
  if (specifier_.archive) reason += "; the rest of the archive is not read";
  Warn("{}: {} ({})", key.empty() ? Name() : Where(key), reason,
       source_ ? "skipped" : "passed over, as the flag 'p' allows");
  skipped_.push_back({key, std::move(reason)});
}

bool TableReader::NextInArchive(const ReadValue& read) {
  if (damaged_) return false;
  damaged_ = !Attempt("", [&] {
    input_->SkipBlanksAndMarks();
    const std::string_view key = input_->Word();
    if (std::ranges::any_of(key, [](unsigned char byte) { return byte < ' '; })) {
      Fail("expected a key after {}, found {}", entry_.key.empty() ? "the start" : entry_.key, Quoted(key));
    }
    RefuseUnusualSpace(key);
    entry_.key = key;
  });
  if (damaged_ || entry_.key.empty()) return false;
  damaged_ = !Attempt(entry_.key, [&] {
    if (!input_->SkipIf(" ")) input_->SkipIf("\t");
    if (input_->PeekByte() == Input::kEnd) Input::FailTruncated();
    ValueReader reader(*input_);
    read(reader);
  });
  return !damaged_;
}

void TableReader::RequireKaldiTable() const {
  if (htk_) Fail("{}: HTK files can hold only features and dense targets", Name());
  if (source_) Fail("{} can give only features", Name());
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
  return Attempt(entry.key, [&] { locations_.Read(entry.location, read); });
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
    if (IsWanted() && Attempt(logical_name_, read)) return true;
  }
  return false;
}

bool TableReader::NextInSource(HostMatrix& matrix) {
  while (const std::string* key = source_->NextKey()) {
    entry_.key = *key;
    if (!IsWanted()) continue;
    const bool is_read = WithContext(Where(*key), [&] {
      const std::optional<std::string> fault = source_->Read(matrix, /*may_read_ahead=*/!IsFiltered());
      if (fault) Skip(*key, *fault);
      return !fault;
    });
    if (is_read) return true;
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
  if (source_) return NextInSource(matrix);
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
