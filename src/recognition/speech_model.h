// A run that was trained on audio and transcripts, ready to score speech on the CPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "score/forwarder_pool.h"
#include "search/transcript.h"

namespace senone {

struct SpeechModelOptions {
  std::string lexicon;  // Words that are added to the run's, or replace them.
  Precision precision = Precision::kFp32;
  int num_threads = 0;  // How many may score at once; 0 for one on each core.
};

// Threads may share it.
struct SpeechModel {
  FrontEnd front_end;
  Filterbank filterbank;
  Units units;
  Lexicon lexicon;
  std::vector<std::string> added_words = {};  // Those of the options' lexicon.
  std::unique_ptr<ForwarderPool> network = {};
  double row_seconds = 0;  // From one row of scores to the next.

  static SpeechModel Load(const std::string& directory, const SpeechModelOptions& options);

  // Something that was said from one row of scores to another, in audio that lasts no longer than `duration`.
  TimedText InSeconds(std::string_view text, std::int64_t begin, std::int64_t end, double duration) const;
};

}  // namespace senone
