#pragma once

#include <bit>
#include <string>
#include <unordered_map>
#include <utility>

#include "cumatrix/matrix_view.h"
#include "io/htk/names.h"
#include "io/output_group.h"

namespace senone {

// Writes an HTK file for each utterance, and adds it to a group. It refuses to replace one of its own
// outputs, and to leave the directory that it was given.
class HtkWriter {
 public:
  HtkWriter(Renaming names, std::endian order, OutputGroup& files)
      : names_(std::move(names)), order_(order), files_(files) {}

  // Returns the file's name.
  std::string Write(const UtteranceId& utterance, MatrixView<const float> frames);

 private:
  Renaming names_;
  std::endian order_;
  OutputGroup& files_;
  std::unordered_map<std::string, std::string> written_;  // The utterance in each file.
};

}  // namespace senone
