#pragma once

#include <string>
#include <utility>
#include <vector>

#include "data/spoken_corpus.h"
#include "train/run/confusions.h"
#include "train/run/history.h"

namespace senone {

struct ReportContents {
  std::string title;
  std::vector<std::pair<std::string, std::string>> facts;  // Names and values.
  Objective objective;
  const std::vector<EpochRecord>& history;
  const std::vector<SkippedUtterance>& skipped;
  std::vector<Confusion> confusions;
  std::vector<Fit> worst_fits = {};
};

// One page that needs no other file and runs no script.
std::string ReportHtml(const ReportContents& contents);

}  // namespace senone
