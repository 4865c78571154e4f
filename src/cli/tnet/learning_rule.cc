#include "cli/tnet/learning_rule.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "io/text_table.h"

namespace senone {
namespace {

// The settings that scale a layer's learning rates, unless they freeze it.
std::vector<std::string> LiveCoefficients(const Layer& layer) {
  std::vector<std::string> names;
  for (const SettingSpec& spec : layer.type->settings) {
    if (spec.name.ends_with("LearnRateCoef") && layer.Setting(spec.name) != 0) names.push_back(spec.name);
  }
  return names;
}

}  // namespace

float TnetLearningRule::EngineRate(int bunch_size) const {
  return learning_rate * (1 - momentum) / static_cast<float>(divides_by_frames ? bunch_size : 1);
}

// The engine's penalties are in proportion to its rate, which has the factor 1 - m that TNet's penalties
// lack.
OptimizerOptions TnetLearningRule::EngineOptions() const {
  return {.momentum = momentum,
          .l1_penalty = l1 / (1 - momentum),
          .l2_penalty = weight_cost / (1 - momentum),
          .decay_last = true};
}

void TnetLearningRule::ApplyFactors(Model& model) const {
  if (factors.empty()) return;
  const auto is_trainable = [](const Layer& layer) { return !LiveCoefficients(layer).empty(); };
  if (const auto trainable = std::ranges::count_if(model.layers, is_trainable);
      trainable != std::ssize(factors))
    Fail("LEARNRATEFACTORS has {} factors, but the model has {} trainable components", factors.size(),
         trainable);
  auto factor = factors.begin();
  for (Layer& layer : model.layers) {
    if (!is_trainable(layer)) continue;
    for (const std::string& name : LiveCoefficients(layer))
      layer.settings[name] = layer.Setting(name) * *factor;
    ++factor;
  }
}

std::vector<float> ParseRateFactors(std::string text) {
  std::ranges::replace_if(text, [](char byte) { return byte == ':' || byte == ','; }, ' ');
  std::vector<float> factors;
  for (std::string_view rest = text, word; !(word = TakeWord(rest)).empty();) {
    factors.push_back(Parse<float>(word));
    if (!std::isfinite(factors.back()) || factors.back() < 0)
      Fail("the factor {} is negative or not finite", word);
  }
  return factors;
}

}  // namespace senone
