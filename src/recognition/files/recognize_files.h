#pragma once

#include <optional>
#include <span>
#include <string>

#include "audio/files/audio_list.h"
#include "io/output.h"
#include "recognition/word_stream.h"

namespace senone {

struct RecognizeOptions {
  TranscriptFormat format = TranscriptFormat::kText;
  std::optional<int> channel;  // Otherwise, the mean of all.
};

// The utterances of some audio files, data directories and wav.scp files, as one list. Keys that several
// inputs have are told apart by those inputs' names.
AudioList ListOfInputs(std::span<const std::string> inputs);

// Writes a transcript for each utterance, in the list's order. Each thread takes a recording at a time. An
// utterance that cannot be read draws a warning, and an Error once all others are written.
void RecognizeList(const Transcriber& transcriber, const AudioList& list, const RecognizeOptions& options,
                   int num_threads, Output& output);

// Writes the words of standard input as soon as the format allows. `bare_rate` is as AudioReader takes it.
void RecognizeStream(const Transcriber& transcriber, std::optional<int> bare_rate,
                     const RecognizeOptions& options, Output& output);

}  // namespace senone
