// Words with their times, in the formats that other tools read; see docs/decoding.md.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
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

// The text of a recording whose words are still arriving. Text and CTM follow word by word, and JSON and
// subtitles at the end of each utterance. Text and JSON have a line for each utterance, with a numbered key.
class LiveTranscript {
 public:
  LiveTranscript(std::string key, TranscriptFormat format) : key_(std::move(key)), format_(format) {}

  // Returns what can be written now.
  std::string Add(std::span<const TimedText> words, bool ends_utterance);

 private:
  std::string key_;
  TranscriptFormat format_;
  std::vector<TimedText> held_;
  std::int64_t num_utterances_ = 0, num_cues_ = 0;
  bool is_in_utterance_ = false;
};

}  // namespace senone
