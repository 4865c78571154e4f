#include "cli/tnet/learning_rule.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "io/text_table.h"

namespace senone {
namespace {

// The settings that scale the learning rates of a layer and of those nested in it, but for any that are 0.
std::vector<std::pair<Layer*, std::string>> LiveCoefficients(Layer& outer) {
  std::vector<std::pair<Layer*, std::string>> live;
  for (Layer* layer : AllLayers(std::span(&outer, 1))) {
    for (const SettingSpec& spec : layer->type->settings) {
      if (spec.name.ends_with("LearnRateCoef") && layer->Setting(spec.name) != 0)
        live.emplace_back(layer, spec.name);
    }
  }
  return live;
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
          .decay_last = true,
          .l1_only_if_sparse = true};
}

void TnetLearningRule::ApplyFactors(Model& model) const {
  if (factors.empty()) return;
  const auto is_trainable = [](Layer& layer) { return !LiveCoefficients(layer).empty(); };
  if (const auto trainable = std::ranges::count_if(model.layers, is_trainable);
      trainable != std::ssize(factors))
    Fail("LEARNRATEFACTORS has {} factors, but the model has {} trainable components", factors.size(),
         trainable);
  auto factor = factors.begin();
  for (Layer& layer : model.layers) {
    if (!is_trainable(layer)) continue;
    for (const auto& [owner, name] : LiveCoefficients(layer))
      owner->settings[name] = owner->Setting(name) * *factor;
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
