#include "io/table_writer.h"

#include <filesystem>

#include "base/log.h"
#include "io/table_reader.h"

namespace senone {
namespace {

std::filesystem::path Resolved(const std::string& name) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(name));
}

}  // namespace

TableWriter::TableWriter(std::string_view wspecifier) : specifier_(TableSpecifier::Of(wspecifier)) {
  const std::string& name = specifier_.name;
  if (!specifier_.script) {
    archive_.emplace(name);
  } else if (specifier_.archive) {
    const auto comma = name.find(',');
    if (comma == std::string::npos || wspecifier.find("scp") < wspecifier.find("ark")) {
      Fail("'{}': write an archive with its index as 'ark,scp:ARCHIVE,INDEX'", wspecifier);
    }
    const Output& archive = archive_.emplace(name.substr(0, comma));
    if (!archive.IsRegularFile()) Fail("'{}': an index cannot point into {}", wspecifier, archive.Name());
    const Output& index = index_.emplace(name.substr(comma + 1));
    if (index.IsRegularFile() && Resolved(index.Name()) == Resolved(archive.Name()))
      Fail("'{}': the index would replace the archive", wspecifier);
  } else {
    TableReader list("scp:" + name);
    while (const ScriptEntry* entry = list.NextEntry()) places_[entry->key] = entry->location;
  }
}

void TableWriter::Write(const std::string& key, MatrixView<const float> matrix) {
  WriteEntry(key, [&](ValueWriter writer) { writer.Matrix(matrix); });
}

void TableWriter::WriteAlignment(const std::string& key, std::span<const int> ids) {
  WriteEntry(key, [&](ValueWriter writer) { writer.Alignment(ids); });
}

void TableWriter::WriteEntry(const std::string& key, const WriteValue& write) {
  if (!archive_) return WriteToListedPlace(key, write);
  archive_->Write(key + " ");
  if (index_) index_->Write(fmt::format("{} {}:{}\n", key, archive_->Name(), archive_->BytesWritten()));
  write(ValueWriter(*archive_, !specifier_.text));
  if (specifier_.flush || !archive_->IsRegularFile()) archive_->Flush();  // A decoder is waiting for it.
  if (specifier_.flush && index_) index_->Flush();
}

void TableWriter::WriteToListedPlace(const std::string& key, const WriteValue& write) {
  const auto place = places_.find(key);
  if (place == places_.end()) {
    if (specifier_.permissive) return;
    Fail("{} names no place for the utterance {}", specifier_.name, key);
  }
  Output output(place->second);
  write(ValueWriter(output, !specifier_.text));
  output.Commit();
}

void TableWriter::Commit() {
  if (index_) index_->Flush();  // A full disk must show before the archive is replaced.
  if (archive_) archive_->Commit();
  if (index_) index_->Commit();
}

}  // namespace senone
