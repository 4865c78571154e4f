// The keys of TNet, TNetCu and TRecurrentCu.
#pragma once

#include <string>

#include "cli/tnet/confusion_report.h"
#include "cli/tnet/learning_rule.h"
#include "cli/tnet/tool.h"
#include "io/htk/names.h"

namespace senone {

struct TnetTrainerOptions {
  bool online = false;  // As TRecurrentCu.
  std::string mlf, label_map;
  Renaming label_files{{}, "lab"};
  bool labels_in_mlf = true;
  std::string target_model;
  Renaming target_names;
  bool cross_validate = false;
  Objective objective = Objective::kXent;
  TnetLearningRule rule;
  int bunch_size = 256, cache_size = 12800, seed = 0, bptt = 4;
  bool randomize = true;
  ConfusionMode confusion_mode = ConfusionMode::kNone;

  void Register(TnetTool& tool);

  // After parsing: fails on what is missing or contradictory.
  void Check() const;

  std::string TargetModel(const std::string& source_model) const;
};

}  // namespace senone
