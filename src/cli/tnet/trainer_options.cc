#include "cli/tnet/trainer_options.h"

#include <limits>

#include "base/log.h"

namespace senone {

void TnetTrainerOptions::Register(TnetTool& tool) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  constexpr int kLargestInt = std::numeric_limits<int>::max();
  HtkSettings& settings = tool.Settings();
  const auto into = [](std::optional<std::string>& part) {
    return [&part](const std::string& text) { part = text; };
  };
  tool.AddFeatureTransform();
  settings.Add({"SOURCEMLF", "The labels", 'I'}, &mlf);
  settings.Add({"OUTPUTLABELMAP", "The names of the model's outputs, in order", 'm'}, &label_map);
  settings.Add({"SOURCETRANSCDIR", "The folder in the names that labels are looked up by", 'L'},
               "each logical name's", into(label_files.directory));
  settings.Add({"SOURCETRANSCEXT", "Their extension", 'X'}, "lab", into(label_files.extension));
  settings.Add({"MLFTRANSC", "If FALSE, those names are HTK files of dense targets"}, &labels_in_mlf);
  settings.Add({"TARGETMMF", "The model to write"}, &target_model);
  settings.Add({"TARGETMODELDIR", "Without TARGETMMF, a new folder for SOURCEMMF", 'M'}, "",
               into(target_names.directory));
  settings.Add({"TARGETMODELEXT", "Without TARGETMMF, a new extension for it", 'o'}, "",
               into(target_names.extension));
  settings.Add({"CROSSVALIDATE", "Only report the loss", 'c'}, &cross_validate);
  settings.AddChoice<Objective>(
      {"OBJECTIVEFUNCTION", "xent (or ent), or mse", 'O'}, &objective,
      {{"xent", Objective::kXent}, {"ent", Objective::kXent}, {"mse", Objective::kMse}});

  rule.divides_by_frames = tool.IsForGpu();
  const char* gradient = online            ? "each frame's gradient"
                         : tool.IsForGpu() ? "the gradient as GRADDIVFRM says"
                                           : "the gradient's sum over a bunch";
  settings.Add({"LEARNINGRATE", fmt::format("Multiplies {}", gradient), 'n'}, &rule.learning_rate, 0,
               kLargest);
  settings.Add({"LEARNRATEFACTORS", "One for each trainable component, such as 0:0.5:1"}, "",
               [this](const std::string& text) { rule.factors = ParseRateFactors(text); });
  settings.Add({"MOMENTUM", "Momentum; it does not change the step of a steady gradient"}, &rule.momentum, 0,
               0.9999F);
  settings.Add({"WEIGHTCOST", "L2 decay of weights"}, &rule.weight_cost, 0, kLargest);
  if (tool.IsForGpu() && !online) {
    settings.Add({"GRADDIVFRM", "Take the gradient's mean over a bunch, not its sum"},
                 &rule.divides_by_frames);
    settings.Add({"L1", "L1 decay of the weights of <sparselinearity>"}, &rule.l1, 0, kLargest);
    settings.Add({"TEMPBASISFOLDER", "Ignored"}, "", [](const std::string& /*text*/) {});
  }
  if (online) settings.Add({"BPTT", "The steps over which a frame's error is unrolled"}, &bptt, 0, 1000);
  const auto unless_online = [&](const char* help) { return online ? "Ignored" : help; };
  settings.Add({"BUNCHSIZE", unless_online("Frames in one update")}, &bunch_size, 1, 1 << 20);
  settings.Add({"CACHESIZE", unless_online("Frames that are shuffled together")}, &cache_size, 1, 1 << 30);
  settings.Add({"RANDOMIZE", unless_online("Shuffle them")}, &randomize);
  settings.Add({"SEED", "For shuffling and dropout; 0 takes one from the clock"}, &seed, -kLargestInt,
               kLargestInt);
  settings.AddChoice<ConfusionMode>({"CONFUSIONMODE", "Report on each label: no, max, soft, dmax or dsoft"},
                                    &confusion_mode,
                                    {{"no", ConfusionMode::kNone},
                                     {"max", ConfusionMode::kMax},
                                     {"soft", ConfusionMode::kSoft},
                                     {"dmax", ConfusionMode::kDiagonalMax},
                                     {"dsoft", ConfusionMode::kDiagonalSoft}});
}

void TnetTrainerOptions::Check() const {
  if (labels_in_mlf && mlf.empty()) Fail("no labels are given; name an MLF with -I");
  if (labels_in_mlf && label_map.empty()) Fail("no label map is given; name one with -m");
  if (!labels_in_mlf && confusion_mode != ConfusionMode::kNone)
    Fail("CONFUSIONMODE needs labels from an MLF");
  if (!cross_validate && target_model.empty() && !target_names.directory && !target_names.extension)
    Fail("there is nowhere to write the model; give --TARGETMMF, or -c to cross-validate");
}

std::string TnetTrainerOptions::TargetModel(const std::string& source_model) const {
  if (!target_model.empty()) return target_model;
  return Renaming{target_names.directory.value_or(""), target_names.extension.value_or("")}.Of(source_model);
}

}  // namespace senone
