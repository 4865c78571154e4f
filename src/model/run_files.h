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
constexpr const char* kCheckpoint = "checkpoint";
constexpr const char* kMetrics = "metrics.jsonl";
constexpr const char* kReport = "report.html";

// A file of a run, named so that the directory is never taken for a command.
inline std::string FileIn(const std::filesystem::path& directory, std::string_view name) {
  return (std::filesystem::absolute(directory) / name).string();
}

}  // namespace senone
