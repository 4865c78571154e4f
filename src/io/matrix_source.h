#pragma once

#include <optional>
#include <string>

#include "base/host_matrix.h"

namespace senone {

// Keyed matrices that are made rather than stored, such as features from audio, for a TableReader to go
// through.
class MatrixSource {
 public:
  virtual ~MatrixSource() = default;

  virtual const std::string& Name() const = 0;

  // Moves to the next entry. Null at the end.
  virtual const std::string* NextKey() = 0;

  // Gives the present entry's matrix, or returns why the entry has to be skipped. It is called at most once
  // for an entry. If `may_read_ahead`, it will be called for all that follow.
  virtual std::optional<std::string> Read(HostMatrix& matrix, bool may_read_ahead) = 0;
};

}  // namespace senone
