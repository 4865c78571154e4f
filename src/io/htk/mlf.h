// HTK's master label files, and TNet's label maps.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/htk/patterns.h"
#include "io/posterior.h"

namespace senone {

// Entries of a pattern, lines `start end label`, and a line `.`. The whole file is read once, and indexed.
// The label map holds distinct names between blanks. The first is that of output 0.
class Mlf {
 public:
  Mlf(std::string_view name, std::string_view label_map);

  const std::string& Name() const { return name_; }
  std::vector<std::string> MappedLabels() const { return {labels_.begin(), labels_.begin() + num_mapped_}; }
  const std::vector<std::string>& Extensions() const {
    return extensions_;
  }  // The first few that patterns have.

  // A label for each of the frames, or for fewer if the entry ends early. Nothing if no pattern matches.
  std::optional<Posterior> Find(const std::string& label_file, int frames, int period) const;

 private:
  struct Segment {
    std::int64_t start, end;
    int label;
  };

  void NoteExtension(std::string_view pattern);

  std::string name_, map_name_;
  std::vector<std::string> extensions_;
  // The map's names, then those that only the MLF has. Those are an error only in an entry that is used.
  std::vector<std::string> labels_;
  int num_mapped_;
  PatternIndex patterns_;
  std::vector<Segment> segments_;
  std::vector<std::size_t> entry_bounds_{0};  // Entry i has the segments from bound i up to bound i + 1.
};

}  // namespace senone
