#include "io/table_writer.h"

#include <filesystem>

#include "base/log.h"
#include "base/text.h"
#include "cumatrix/host_rows.h"
#include "io/table_reader.h"

namespace senone {
namespace {

std::filesystem::path Resolved(const std::string& name) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(name));
}

}  // namespace

TableWriter::TableWriter(std::string_view wspecifier, std::optional<std::endian> htk_order)
    : specifier_(TableSpecifier::Of(wspecifier)) {
  const std::string& name = specifier_.name;
  if (specifier_.mlf || (specifier_.htk && !htk_order))
    Fail("'{}': this program cannot write such a table", wspecifier);
  if (specifier_.htk && htk_order) {
    WithContext(Quoted(wspecifier), [&] { OpenHtkFolder(*htk_order); });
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

void TableWriter::OpenHtkFolder(std::endian order) {
  const auto comma = specifier_.script ? specifier_.name.find(',') : std::string::npos;
  const std::string folder = specifier_.name.substr(0, comma);
  if (folder.empty() || folder == "-" || Trimmed(folder).starts_with('|') ||
      specifier_.script == (comma == std::string::npos))
    Fail("write HTK files as 'htk:FOLDER', or with their list as 'htk,scp:FOLDER,LIST'");
  if (specifier_.script) {
    if (!HtkEntry::CanName(folder))
      Fail("an HTK list cannot name files whose folder has a blank, '=' or '\\'");
    std::filesystem::create_directories(folder);  // The list may lie in it.
    index_.emplace(specifier_.name.substr(comma + 1));
  }
  htk_.emplace(Renaming{folder, "htk"}, order, files_);
}

void TableWriter::Write(const std::string& key, MatrixView<const float> matrix) {
  Write(UtteranceId{key}, matrix);
}

void TableWriter::Write(const UtteranceId& utterance, MatrixView<const float> matrix) {
  WritePiece(utterance, matrix, matrix.rows);
}

void TableWriter::WritePiece(const UtteranceId& utterance, MatrixView<const float> piece, int total_rows) {
  if (htk_) return WriteHtkPiece(*htk_, utterance, piece, total_rows);
  if (rows_written_ == 0) {
    BeginEntry(utterance.key);
    if (value_) value_->BeginMatrix(total_rows, piece.cols);
  }
  if (value_) value_->MatrixRows(piece);
  rows_written_ += piece.rows;
  if (rows_written_ < total_rows) return;
  rows_written_ = 0;
  if (value_) value_->EndMatrix();
  EndEntry();
}

void TableWriter::WriteHtkPiece(HtkWriter& htk, const UtteranceId& utterance, MatrixView<const float> piece,
                                int total_rows) {
  if (piece.rows < total_rows) {
    htk_rows_.values.reserve(static_cast<std::size_t>(total_rows) * piece.cols);
    AppendRows(piece, htk_rows_);
    if (htk_rows_.rows < total_rows) return;
    piece = ViewOf(htk_rows_);
  }
  const std::string file = htk.Write(utterance, piece);
  htk_rows_ = {};
  if (!index_) return;
  if (!HtkEntry::CanName(file)) Fail("an HTK list cannot name the file {}", Quoted(file));
  index_->Write(file + "\n");
}

void TableWriter::WriteAlignment(const std::string& key, std::span<const int> ids) {
  BeginEntry(key);
  if (value_) value_->Alignment(ids);
  EndEntry();
}

void TableWriter::BeginEntry(const std::string& key) {
  if (archive_) {
    archive_->Write(key + " ");
    if (index_) index_->Write(fmt::format("{} {}:{}\n", key, archive_->Name(), archive_->BytesWritten()));
    value_.emplace(*archive_, !specifier_.text);
  } else if (const auto place = places_.find(key); place != places_.end()) {
    if (FilePosition::Of(place->second).offset)
      Fail("{}: cannot write into the middle of an archive, at {}", specifier_.name, place->second);
    value_.emplace(place_.emplace(place->second), !specifier_.text);
  } else if (!specifier_.permissive) {
    Fail("{} names no place for the utterance {}", specifier_.name, key);
  }
}

void TableWriter::EndEntry() {
  value_.reset();
  if (place_) files_.Add(*place_);
  place_.reset();
  if (archive_ && (specifier_.flush || !archive_->IsRegularFile()))
    archive_->Flush();  // A decoder is waiting.
  if (specifier_.flush && index_) index_->Flush();
}

void TableWriter::Commit() {
  if (archive_) files_.Add(*archive_);
  if (index_) files_.Add(*index_);
  files_.Commit();
}

}  // namespace senone
