// From samples at any rate to a network's input.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "audio/filterbank.h"
#include "audio/resampler.h"
#include "base/host_matrix.h"

namespace senone {

// The settings that a run keeps. Their text is a --config file for senone-fbank or compute-fbank-feats.
struct FrontEnd {
  int sample_rate = 16000;
  FilterbankOptions filterbank = {};

  std::string Text() const;
  static FrontEnd Read(std::string_view name);  // Unknown or impossible settings are an Error.

  bool operator==(const FrontEnd&) const = default;
};

// The features of one channel that comes in pieces, in constant memory. They do not depend on how it is cut.
class FeatureStream {
 public:
  FeatureStream(const FrontEnd& front_end, int input_rate)
      : FeatureStream(Filterbank(front_end.sample_rate, front_end.filterbank), front_end.sample_rate,
                      input_rate) {}

  // For many streams with one filterbank, which was made for `filterbank_rate`.
  FeatureStream(const Filterbank& filterbank, int filterbank_rate, int input_rate)
      : resampler_(input_rate, filterbank_rate), filterbank_(filterbank) {}

  // Each appends the frames that are ready to `frames`, which may be empty. Samples are on the 16-bit scale.
  void Push(std::span<const float> samples, HostMatrix& frames) {
    filterbank_.Push(resampler_.Push(samples), frames);
  }
  void Finish(HostMatrix& frames) { filterbank_.Push(resampler_.Finish(), frames); }

 private:
  Resampler resampler_;
  FilterbankStream filterbank_;
};

}  // namespace senone
