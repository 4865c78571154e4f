#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "bundle/run_files.h"
#include "train/run/checkpoint.h"

namespace senone {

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
