#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/host_matrix.h"
#include "io/htk/reader.h"
#include "io/input.h"
#include "io/matrix_source.h"
#include "io/script.h"
#include "io/skipped_entry.h"
#include "io/table_specifier.h"
#include "io/utterance_id.h"
#include "io/value_reader.h"

namespace senone {

// Goes through the entries of an archive, a script, an HTK list or a MatrixSource in order. Errors name the
// file and the key.
class TableReader {
 public:
  using ReadValue = std::function<void(ValueReader&)>;

  explicit TableReader(std::string_view rspecifier, const HtkOptions& htk = {});
  TableReader(HtkList list, const HtkOptions& htk);
  explicit TableReader(std::unique_ptr<MatrixSource> source);  // Its Specifier() is empty.

  const TableSpecifier& Specifier() const { return specifier_; }
  const std::string& Name() const;
  const std::string& Key() const { return entry_.key; }
  std::string Where(std::string_view key) const;  // The file and the utterance, for messages.
  UtteranceId Utterance() const { return {entry_.key, logical_name_, period_}; }

  // For a caller that goes by logical names, to which a/1.fea and b/1.fea are two utterances.
  void LetKeysClash() { keys_may_clash_ = true; }

  // From now on NextMatrix asks about each entry in turn, and passes over those that are not wanted. Of a
  // script or a list, they are not even opened.
  using Filter = std::function<bool(const UtteranceId&)>;
  void KeepOnly(Filter wanted) { wanted_ = std::move(wanted); }
  bool IsFiltered() const { return wanted_ != nullptr; }

  // Each moves to the next entry and reads its value, or returns false at the end. A matrix comes with the
  // margins that the HTK options ask for.
  bool Next(const ReadValue& read);
  bool NextMatrix(HostMatrix& matrix);

  // For scripts: moves on without reading a value; and reads the value of an entry that was passed.
  // ReadEntry returns false where the `p` flag excuses a failure.
  const ScriptEntry* NextEntry();
  bool ReadEntry(const ScriptEntry& entry, const ReadValue& read);

  // The entries so far that the `p` flag excused, or that a MatrixSource could not make.
  const std::vector<SkippedEntry>& Skipped() const { return skipped_; }

  // Fails if the command that the table comes from does.
  void Finish();

 private:
  bool NextInArchive(const ReadValue& read);
  bool NextInHtkList(HostMatrix& matrix);
  bool NextInSource(HostMatrix& matrix);
  bool IsWanted() const { return !wanted_ || wanted_(Utterance()); }
  void RequireKaldiTable() const;
  bool Attempt(const std::string& key, const std::function<void()>& body);
  void Skip(const std::string& key, std::string reason);

  TableSpecifier specifier_;
  std::unique_ptr<Input> input_;  // One of these three.
  std::unique_ptr<HtkReader> htk_;
  std::unique_ptr<MatrixSource> source_;
  ScriptEntry entry_;
  LocationReader locations_;
  bool damaged_ = false;
  std::size_t next_htk_entry_ = 0;
  std::string logical_name_;
  int period_ = kTenMilliseconds;
  bool keys_may_clash_ = false;
  Filter wanted_;
  std::vector<SkippedEntry> skipped_;
};

}  // namespace senone
