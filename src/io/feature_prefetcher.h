#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <future>
#include <mutex>
#include <span>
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
  ~FeaturePrefetcher() { is_abandoned_ = true; }

  // Null at the end. It never waits for a pipe to give more than this entry. Valid until the next call. A
  // fault in the table is thrown when its turn has come.
  const Entry* Next();

 private:
  struct Progress {
    std::size_t size = 0;
    bool is_complete = false, is_last = false;
    std::exception_ptr fault;
  };
  struct Run {
    static constexpr std::size_t kMostEntries = 256;

    std::vector<Entry> entries = std::vector<Entry>(kMostEntries);  // Kept for their memory.
    Progress progress;  // Under `mutex_` while the run is being filled.
  };

  void StartRun();
  void Fill(Run& run);
  void ReadEntries(std::span<Entry> entries, Progress& progress);
  Progress AwaitNextOf(const Run& run);

  TableReader& table_;
  std::array<Run, 2> runs_;
  std::size_t started_ = 0, turn_ = 0;  // How many runs have been started, and how many used up.
  std::size_t next_ = 0;
  std::mutex mutex_;
  std::condition_variable progressed_;
  std::atomic<bool> is_abandoned_ = false;
  std::future<void> filled_;  // Last, as its destructor waits for the thread.
};

}  // namespace senone
