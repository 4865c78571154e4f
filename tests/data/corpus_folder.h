#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "data/example_reader.h"

namespace senone {

struct AlignedUtterance {
  HostMatrix features;
  std::vector<int> labels;
};

// A temporary folder of archives.
class CorpusFolder {
 public:
  CorpusFolder();
  CorpusFolder(const CorpusFolder&) = delete;
  CorpusFolder& operator=(const CorpusFolder&) = delete;
  ~CorpusFolder();

  // Returns the rspecifier.
  std::string Archive(const std::string& name, const std::string& text) const;

  // Replaces what an earlier call wrote.
  DataOptions Write(const std::vector<AlignedUtterance>& utterances) const;

 private:
  std::filesystem::path path_;
};

}  // namespace senone
