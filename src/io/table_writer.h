#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "cumatrix/matrix_view.h"
#include "io/output.h"
#include "io/table_specifier.h"

namespace senone {

// Writes matrices to `ark:A`, to `ark,scp:A,S`, or to the places that an existing `scp:S` names.
class TableWriter {
 public:
  explicit TableWriter(std::string_view wspecifier);

  void Write(const std::string& key, MatrixView<const float> matrix);
  void Commit();

 private:
  void WriteToListedPlace(const std::string& key, MatrixView<const float> matrix);

  TableSpecifier specifier_;
  std::optional<Output> archive_;
  std::optional<Output> index_;
  std::map<std::string, std::string> places_;
};

}  // namespace senone
