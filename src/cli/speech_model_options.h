#pragma once

#include "cli/command_line.h"
#include "recognition/speech_model.h"

namespace senone {

inline void RegisterSpeechModelOptions(CommandLine& command_line, SpeechModelOptions& options) {
  command_line.Add("lexicon", &options.lexicon,
                   "Words to add to the run's, or to say otherwise, in its phones");
  command_line.AddChoice<Precision>(
      "precision", &options.precision,
      {{"fp32", Precision::kFp32}, {"bf16", Precision::kBf16}, {"int8", Precision::kInt8}},
      "Of the network's matrix products");
  command_line.Add("num-threads", &options.num_threads,
                   "Recordings at once; 0 for one on each core that may be used", {0, 1024});
}

}  // namespace senone
