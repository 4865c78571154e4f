// How options and checkpoints spell the values of enums. A checkpoint keeps these words, so none may change.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "io/target_table.h"
#include "train/run/schedule.h"
#include "train/trainer.h"

namespace senone {

template <class Enum>
using Spellings = std::initializer_list<std::pair<const char*, Enum>>;

inline constexpr Spellings<Precision> kPrecisionWords{{"fp32", Precision::kFp32},
                                                      {"tf32", Precision::kTf32},
                                                      {"bf16", Precision::kBf16},
                                                      {"int8", Precision::kInt8}};
inline constexpr Spellings<Objective> kObjectiveWords{
    {"xent", Objective::kXent}, {"mse", Objective::kMse}, {"mmi", Objective::kMmi}, {"ctc", Objective::kCtc}};
inline constexpr Spellings<OptimizerKind> kOptimizerWords{{"sgd", OptimizerKind::kSgd},
                                                          {"adamw", OptimizerKind::kAdamW}};
inline constexpr Spellings<ScheduleKind> kScheduleWords{{"newbob", ScheduleKind::kNewbob},
                                                        {"cosine", ScheduleKind::kCosine}};
inline constexpr Spellings<Batching> kBatchingWords{{"frames", Batching::kFrames},
                                                    {"chunks", Batching::kChunks},
                                                    {"utterances", Batching::kUtterances},
                                                    {"online", Batching::kOnline}};
inline constexpr Spellings<Sync> kSyncWords{
    {"bmuf", Sync::kBmuf}, {"allreduce", Sync::kAllreduce}, {"none", Sync::kNone}};
inline constexpr Spellings<TargetFormat> kTargetFormatWords{{"ali", TargetFormat::kAlignment},
                                                            {"post", TargetFormat::kPosterior},
                                                            {"matrix", TargetFormat::kMatrix},
                                                            {"text", TargetFormat::kText}};

// Every value has a word.
template <class Enum>
const char* WordFor(Spellings<Enum> spellings, Enum value) {
  return std::ranges::find(spellings, value, &std::pair<const char*, Enum>::second)->first;
}

template <class Enum>
std::optional<Enum> MeaningOf(Spellings<Enum> spellings, std::string_view word) {
  for (const auto& [spelling, value] : spellings) {
    if (word == spelling) return value;
  }
  return std::nullopt;
}

}  // namespace senone
