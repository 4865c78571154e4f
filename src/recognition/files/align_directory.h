// The times of the words and phones of a data directory's transcripts.
#pragma once

#include <functional>
#include <string>

#include "recognition/speech_model.h"

namespace senone {

// Reports on the caller's thread, in the directory's order. Silence is no phone here. A word that cannot be
// spelt is aligned as noise. An utterance that cannot be aligned is skipped with a warning; if most are, that
// is an Error.
void AlignDirectory(SpeechModel model, const std::string& directory, int num_threads,
                    const std::function<void(const Transcript&)>& report);

// A name for one file in a folder, which differs for each key. Bytes that could lead elsewhere or hide the
// file are written as in a URL, and a long key is cut short before a digest of it.
std::string FileNameOfKey(std::string_view key);

}  // namespace senone
