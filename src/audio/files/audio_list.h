// Which utterances an input has, and where their audio is.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace senone {

struct AudioList {
  static constexpr double kToTheEnd = -1;

  struct Recording {
    std::string key;
    std::string location;         // For AudioReader.
    std::vector<int> utterances;  // Their places in the list, in order.
  };
  struct Utterance {
    std::string key;
    std::string fault = {};  // What is wrong with its line, if anything. Then the rest has no meaning.
    int recording = -1;
    double start = 0, end = kToTheEnd;  // Seconds.
    std::optional<int> channel = {};
  };

  std::string name;                   // Of the file that has the utterances' keys.
  std::vector<Recording> recordings;  // Those that are used, in the order of their first use.
  std::vector<Utterance> utterances;  // At least one.

  // `input` is a Kaldi data directory, a wav.scp with or without `scp:`, or an audio file, whose key is its
  // name without the extension. `segments` names such a file; by default a directory's own is taken.
  static AudioList Read(const std::string& input, std::string segments = "");
};

// By its first bytes or, if those are binary or cannot be read, by its extension.
bool IsAudioFile(const std::string& path);

}  // namespace senone
