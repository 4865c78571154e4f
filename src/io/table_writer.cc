#include "io/table_writer.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/table_reader.h"

namespace senone {
namespace {

std::filesystem::path Resolved(const std::string& name) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(name));
}

}  // namespace

TableWriter::TableWriter(std::string_view wspecifier, std::optional<HtkOutput> htk)
    : specifier_(TableSpecifier::Of(wspecifier)) {
  const std::string& name = specifier_.name;
  if (specifier_.mlf || (specifier_.htk && !htk))
    Fail("'{}': this program cannot write such a table", wspecifier);
  if (specifier_.htk && htk) {
    WithContext(Quoted(wspecifier), [&] { OpenHtkFolder(std::move(*htk)); });
  } else if (!specifier_.script) {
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

void TableWriter::OpenHtkFolder(HtkOutput htk) {
  const auto comma = specifier_.script ? specifier_.name.find(',') : std::string::npos;
  const std::string folder = specifier_.name.substr(0, comma);
  if (folder.empty() || folder == "-" || Trimmed(folder).starts_with('|') ||
      specifier_.script == (comma == std::string::npos))
    Fail("write HTK files as 'htk:FOLDER', or with their list as 'htk,scp:FOLDER,LIST'");
  if (specifier_.script) {
    if (std::ranges::any_of(folder, [](char byte) { return IsBlank(byte) || byte == '='; }))
      Fail("an HTK list cannot name files whose folder has a blank or '='");
    const std::string list(Trimmed(specifier_.name.substr(comma + 1)));
    htk.inputs.RefuseAsOutput(list);
    std::filesystem::create_directories(folder);  // The list may lie in it.
    index_.emplace(list);
  }
  htk_.emplace(Renaming{folder, "htk"}, htk.order, std::move(htk.inputs));
}

void TableWriter::Write(const std::string& key, MatrixView<const float> matrix) {
  Write(UtteranceId{key}, matrix);
}

void TableWriter::Write(const UtteranceId& utterance, MatrixView<const float> matrix) {
  if (!htk_) return WriteEntry(utterance.key, [&](ValueWriter writer) { writer.Matrix(matrix); });
  const std::string file = htk_->Write(utterance, matrix);
  if (index_) index_->Write(file + "\n");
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
