#pragma once

#include <functional>
#include <string>

namespace senone {

constexpr int kTenMilliseconds = 100000;  // In HTK's unit of time, 100 ns.

// What finds an utterance's targets and names its outputs.
struct UtteranceId {
  std::string key;                // In Kaldi's tables.
  std::string logical_name = {};  // In MLFs and among HTK files. Empty unless it came from an HTK list.
  int period = kTenMilliseconds;  // From one frame to the next.

  const std::string& Name() const { return logical_name.empty() ? key : logical_name; }
};

using KeyTest = std::function<bool(const std::string& key)>;

}  // namespace senone
