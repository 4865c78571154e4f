#pragma once

#include "cli/command_line.h"
#include "search/decoder.h"

namespace senone {

inline void RegisterDecoderOptions(CommandLine& command_line, DecoderOptions& options) {
  command_line.Add("lm", &options.lm,
                   "An ARPA file, or sentences to estimate a trigram from; plain or gzipped");
  command_line.Add("phrases", &options.phrases, "Recognise only one of this file's lines, or nothing");
  command_line.Add("acoustic-scale", &options.acoustic_scale,
                   "The weight of the scores (default: 1; with --lm 0.8, or 0.1 for three states)",
                   {1e-6, 1e6});
  command_line.Add(
      "word-penalty", &options.word_penalty,
      "What each word costs; more gives fewer words (default: with --lm 1.2, or 0 for three states; without, "
      "the log of the number of words, or 30 for three states)",
      {-1e9, 1e9});
  command_line.Add("silence-probability", &options.silence_probability,
                   "Of a pause between two words (default: 0.2 with --lm, else 0.5, which costs nothing)",
                   {0, 0.5});
  command_line.Add("beam", &options.beam,
                   "Drop paths this far below the best (default: 15 with --lm, else none)", {0});
  command_line.Add("max-active", &options.max_active, "The most paths to keep in a frame", {1, 1 << 24});
}

}  // namespace senone
