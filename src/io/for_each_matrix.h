#pragma once

#include <functional>
#include <string>

#include "base/host_matrix.h"
#include "base/log.h"
#include "io/table_reader.h"

namespace senone {

// Visits a table's matrices, which must be finite, and counts them. Errors name the table and the utterance.
inline int ForEachMatrix(const std::string& rspecifier,
                         const std::function<void(const std::string& utterance, HostMatrix&)>& visit) {
  TableReader reader(rspecifier);
  int count = 0;
  for (HostMatrix matrix; reader.NextMatrix(matrix); ++count) {
    WithContext(reader.Where(reader.Key()), [&] {
      if (!AllFinite(matrix.values)) Fail("the matrix holds NaN or infinity");
      visit(reader.Key(), matrix);
    });
  }
  reader.Finish();
  if (count == 0) Fail("{} holds no utterances", reader.Name());
  return count;
}

}  // namespace senone
