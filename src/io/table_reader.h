#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/host_matrix.h"
#include "io/input.h"
#include "io/script.h"
#include "io/table_specifier.h"
#include "io/value_reader.h"

namespace senone {

// Goes through the entries of an archive or a script in order. Errors name the file and the key.
class TableReader {
 public:
  using ReadValue = std::function<void(ValueReader&)>;

  explicit TableReader(std::string_view rspecifier);

  const TableSpecifier& Specifier() const { return specifier_; }
  const std::string& Name() const { return input_.Name(); }
  const std::string& Key() const { return entry_.key; }
  std::string Where(std::string_view key) const;  // The file and the utterance, for messages.

  // Each moves to the next entry and reads its value, or returns false at the end.
  bool Next(const ReadValue& read);
  bool NextMatrix(HostMatrix& matrix);

  // For scripts: moves on without reading a value; and reads the value of an entry that was passed.
  // ReadEntry returns false where the `p` flag excuses a failure.
  const ScriptEntry* NextEntry();
  bool ReadEntry(const ScriptEntry& entry, const ReadValue& read);

  // Fails if the command that the table comes from does.
  void Finish();

 private:
  bool NextInArchive(const ReadValue& read);
  bool Attempt(const std::string& where, const std::function<void()>& body) const;

  TableSpecifier specifier_;
  Input input_;
  ScriptEntry entry_;
  LocationReader locations_;
  bool damaged_ = false;
};

}  // namespace senone
