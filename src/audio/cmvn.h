#pragma once

#include <string>

namespace senone {

// Gives each speaker's features zero mean and unit variance; with no utt2spk file, each utterance's.
// It reads the features twice, and so holds only one utterance at a time.
void NormaliseSpeakers(const std::string& utt2spk, const std::string& rspecifier,
                       const std::string& wspecifier);

}  // namespace senone
