#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/log.h"
#include "io/table_reader.h"

namespace senone {

// Finds values by key. An archive is read only as far as needed, and what was passed is kept unless the
// flags `o` or `cs` promise that it will not be asked for. Of a script, only the lines are kept.
template <class Value>
class TableLookup {
 public:
  using ReadValue = std::function<Value(ValueReader&)>;

  TableLookup(std::string_view rspecifier, ReadValue read) : table_(rspecifier), read_(std::move(read)) {
    while (const ScriptEntry* entry = table_.Specifier().script ? table_.NextEntry() : nullptr) {
      if (!entries_.emplace(entry->key, *entry).second) FailRepeated(entry->key);
    }
  }

  const std::string& Name() const { return table_.Name(); }
  std::string Where(std::string_view key) const { return table_.Where(key); }

  const std::vector<SkippedEntry>& Skipped() const { return table_.Skipped(); }

  // Null if the table has no such key. Valid until the next call.
  const Value* Find(const std::string& key) {
    return table_.Specifier().script ? FindInScript(key) : FindInArchive(key);
  }

  // Promises that only keys that pass this test are asked for, so that the values of others need not be kept.
  void ExpectOnly(KeyTest is_expected) { is_expected_ = std::move(is_expected); }

  // Frees the value of a key that will not be asked for again, whether or not it has been.
  void Forget(const std::string& key) {
    if (table_.Specifier().archive) FindInArchive(key);
    if (const auto found = values_.find(key); found != values_.end()) found->second = Value{};
  }

  // Reads the rest of an archive, so that damage, a repeated key or a failed command is not missed.
  void Finish() {
    while (table_.Specifier().archive && ReadNext()) values_.at(last_read_) = {};
    table_.Finish();
  }

 private:
  [[noreturn]] void FailRepeated(const std::string& key) const {
    Fail("{}: the key occurs twice", Where(key));
  }

  const Value* FindInScript(const std::string& key) {
    const auto entry = entries_.find(key);
    const auto read = [&](ValueReader& reader) { value_ = read_(reader); };
    return entry != entries_.end() && table_.ReadEntry(entry->second, read) ? &value_ : nullptr;
  }

  const Value* FindInArchive(const std::string& key) {
    const TableSpecifier& flags = table_.Specifier();
    if (flags.called_sorted && key < last_asked_)
      Fail("{}: asked for after {}, against the flag 'cs'", Where(key), last_asked_);
    if (flags.once && key != last_asked_) values_.erase(last_asked_);
    last_asked_ = key;
    do {
      if (flags.called_sorted) values_.erase(values_.begin(), values_.lower_bound(key));
      if (const auto found = values_.find(key); found != values_.end()) return &found->second;
    } while (!(flags.sorted && last_read_ > key) && ReadNext());
    return nullptr;
  }

  bool ReadNext() {
    if (!table_.Next([&](ValueReader& reader) { value_ = read_(reader); })) return false;
    if (table_.Specifier().sorted && table_.Key() < last_read_) {
      Fail("{}: it stands after {}, against the flag 's'", Where(table_.Key()), last_read_);
    }
    last_read_ = table_.Key();
    if (is_expected_ && !is_expected_(last_read_)) value_ = Value{};
    if (!values_.emplace(last_read_, std::move(value_)).second) FailRepeated(last_read_);
    return true;
  }

  TableReader table_;
  ReadValue read_;
  KeyTest is_expected_;
  std::map<std::string, ScriptEntry> entries_;
  std::map<std::string, Value> values_;
  Value value_{};
  std::string last_asked_, last_read_;
};

}  // namespace senone
