// Words with their times, in the formats that other tools read; see docs/decoding.md.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "language/vocabulary.h"
#include "search/hypothesis.h"

namespace senone {

struct TimedText {
  std::string text;
  double begin, end;  // In seconds.
  float confidence = 1;
};

struct Transcript {
  std::string key;
  double duration = 0;
  std::vector<TimedText> words = {}, phones = {};  // Each in order, and without overlaps.
};

std::vector<TimedText> TimedTexts(std::span<const TimedWord> words, const Vocabulary& vocabulary,
                                  double frame_seconds);

enum class TranscriptFormat : std::uint8_t { kText, kCtm, kJson, kSrt, kTextGrid };

// Lines of text, CTM and JSON can be joined into one file. Subtitles and TextGrids are whole files.
std::string FormatTranscript(const Transcript& transcript, TranscriptFormat format);

}  // namespace senone
