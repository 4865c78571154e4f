#pragma once

#include <optional>
#include <utility>

#include "io/htk/list.h"
#include "io/htk/normaliser.h"
#include "io/htk/options.h"

namespace senone {

// Adds to the InputFiles every file that reading the list would open.
void ListHtkFiles(const HtkList& list, const HtkOptions& options);

// Reads the entries of a list, each with its margins, converted and normalised.
class HtkReader {
 public:
  HtkReader(HtkList list, HtkOptions options) : list_(std::move(list)), options_(std::move(options)) {}

  const HtkList& List() const { return list_; }
  HtkFeatures Read(const HtkEntry& entry);

 private:
  HtkList list_;
  HtkOptions options_;
  std::optional<HtkKind> target_kind_;  // Known from the first file on.
  HtkNormaliser normaliser_;
};

}  // namespace senone
