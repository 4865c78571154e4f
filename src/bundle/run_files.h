#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace senone {

// What nnet-train leaves. The first three are as Kaldi's decode.sh expects them.
constexpr const char* kFinalModel = "final.nnet";
constexpr const char* kFinalTransform = "final.feature_transform";
constexpr const char* kClassCounts = "ali_train_pdf.counts";
constexpr const char* kFeatureMoments = "feature_moments";
constexpr const char* kHtkConfig = "final.htk_config";
constexpr const char* kFrontEnd = "final.front_end";
constexpr const char* kUnits = "final.units";
constexpr const char* kLexicon = "final.lexicon";
constexpr const char* kLanguageModel = "final.lm";
constexpr const char* kTrainingOptions = "training_options";
constexpr const char* kCheckpoint = "checkpoint";
constexpr const char* kMetrics = "metrics.jsonl";
constexpr const char* kReport = "report.html";

// From Kaldi's make_priors.sh. Its decode.sh prefers them to the counts of the alignments.
constexpr const char* kKaldiPriorCounts = "prior_counts";

// A file of a run, named so that the directory is never taken for a command.
inline std::string FileIn(const std::filesystem::path& directory, std::string_view name) {
  return (std::filesystem::absolute(directory) / name).string();
}

inline bool HasFile(const std::filesystem::path& directory, std::string_view name) {
  std::error_code not_a_path;
  return std::filesystem::exists(directory / name, not_a_path);
}

}  // namespace senone
