#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cumatrix/matrix_view.h"
#include "io/htk/writer.h"
#include "io/output_group.h"
#include "io/table_specifier.h"
#include "io/value_writer.h"

namespace senone {

// Writes values to `ark:A`, to `ark,scp:A,S`, or to the places that an existing `scp:S` names; or as HTK
// files to `htk:DIR`, or to `htk,scp:DIR,LIST`. No file is replaced before Commit.
class TableWriter {
 public:
  // HTK files can be written only if they are given a byte order.
  explicit TableWriter(std::string_view wspecifier, std::optional<std::endian> htk_order = {});

  void Write(const std::string& key, MatrixView<const float> matrix);
  void Write(const UtteranceId& utterance, MatrixView<const float> matrix);
  void WriteAlignment(const std::string& key, std::span<const int> ids);
  void Commit();

  // A matrix of `total_rows` rows, whose pieces come in order with no other entry between them. They are
  // written as they come, except to HTK files.
  void WritePiece(const UtteranceId& utterance, MatrixView<const float> piece, int total_rows);

 private:
  void OpenHtkFolder(std::endian order);
  void WriteHtkPiece(HtkWriter& htk, const UtteranceId& utterance, MatrixView<const float> piece,
                     int total_rows);
  void BeginEntry(const std::string& key);
  void EndEntry();

  TableSpecifier specifier_;
  OutputGroup files_;
  std::optional<HtkWriter> htk_;
  std::optional<Output> archive_;
  std::optional<Output> index_;
  std::map<std::string, std::string> places_;

  // Of the entry that is being written.
  std::optional<Output> place_;
  std::optional<ValueWriter> value_;  // Absent if the flag `p` excuses an entry that has no place.
  int rows_written_ = 0;
  HostMatrix htk_rows_;
};

}  // namespace senone
