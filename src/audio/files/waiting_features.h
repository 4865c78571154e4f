#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <optional>

#include "audio/files/recording_features.h"

namespace senone {

// Features that were computed before their turn, since a list may name its recordings' segments in any order.
// Beyond `most_bytes` they wait in a temporary file.
class WaitingFeatures {
 public:
  explicit WaitingFeatures(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  bool Has(int utterance) const { return entries_.contains(utterance); }
  void Put(int utterance, UtteranceFeatures features);
  UtteranceFeatures Take(int utterance);

 private:
  struct Entry {
    UtteranceFeatures utterance;
    std::optional<std::int64_t> offset;  // Of its values, if they are in the file.
  };

  std::size_t most_bytes_, bytes_ = 0;
  std::map<int, Entry> entries_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::int64_t file_end_ = 0;
  int num_in_file_ = 0;
};

}  // namespace senone
