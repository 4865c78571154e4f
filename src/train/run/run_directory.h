#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "train/run/checkpoint.h"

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

// Makes the directory, and keeps other runs out of it for as long as it exists.
class RunDirectory {
 public:
  explicit RunDirectory(std::filesystem::path path);
  RunDirectory(const RunDirectory&) = delete;
  RunDirectory& operator=(const RunDirectory&) = delete;
  ~RunDirectory();

  const std::filesystem::path& Path() const { return path_; }
  std::string File(std::string_view name) const { return FileIn(path_, name); }
  bool Has(std::string_view name) const { return std::filesystem::exists(File(name)); }
  void Write(std::string_view name, std::string_view text) const;

  // The checkpoint of an earlier start of the same run, if there was one. Fails if another run has been here,
  // or if a file of the run would replace one that has been read.
  std::optional<Checkpoint> Resume(const std::map<std::string, std::string>& identity) const;

 private:
  std::filesystem::path path_;
  bool is_new_;
  int lock_;
};

}  // namespace senone
