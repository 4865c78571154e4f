#pragma once

#include <exception>
#include <future>
#include <vector>

#include "io/table_reader.h"

namespace senone {

// Reads a table's matrices on another thread, some utterances ahead. A small network on a GPU takes frames
// faster than one thread can both read them and join them with their targets. A table with a filter is not
// read ahead, so that the filter may go by what became of the utterances before.
class FeaturePrefetcher {
 public:
  struct Entry {
    UtteranceId id;
    HostMatrix features;
    bool is_finite = true;
  };

  // Until Next has returned null, others may ask the table only for its name.
  explicit FeaturePrefetcher(TableReader& table) : table_(table) {}

  // Null at the end. Valid until the next call. A fault in the table is thrown when its turn has come.
  const Entry* Next();

 private:
  struct Run {
    std::vector<Entry> entries;  // Kept for their memory, so there may be more than `size`.
    std::size_t size = 0;
    bool is_last = false;
    std::exception_ptr fault;
  };

  void Fill(Run& run);

  TableReader& table_;
  Run current_, ahead_;
  std::size_t next_ = 0;
  std::future<void> filled_;
};

}  // namespace senone
