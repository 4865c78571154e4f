#include "train/run/run_directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>
#include <vector>

#include "base/log.h"
#include "io/input_files.h"
#include "io/output.h"

namespace senone {
namespace {

constexpr std::array kRunFiles{kFinalModel, kFinalTransform, kClassCounts, kFeatureMoments, kHtkConfig,
                               kFrontEnd,   kUnits,          kLexicon,     kLanguageModel,  kTrainingOptions,
                               kCheckpoint, kMetrics,        kReport};

// What a run that was killed had not finished writing. Other programs may be at work in the same directory.
void RemovePartialFiles(const std::filesystem::path& directory) {
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    for (const char* own : kRunFiles) {
      if (name.starts_with(fmt::format(".senone-{}-", own))) std::filesystem::remove(entry);
    }
  }
}

}  // namespace

RunDirectory::RunDirectory(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  is_new_ = std::filesystem::create_directories(path_, error);
  if (error) Fail("cannot make the directory {}: {}", path_.string(), error.message());
  // The kernel lets go of it however the process ends. Unlike a lock on the directory, one on a file works
  // over NFS.
  lock_ = open(File(".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) FailWithErrno("cannot write in " + path_.string());
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    Fail("another nnet-train is running in {}", path_.string());
  }
}

RunDirectory::~RunDirectory() {
  // A run that was refused for its data leaves no trace.
  std::error_code ignored;
  if (is_new_ && !Has(kCheckpoint) && std::filesystem::remove(File(".lock"), ignored))
    std::filesystem::remove(path_, ignored);
  close(lock_);
}

void RunDirectory::Write(std::string_view name, std::string_view text) const { WriteWhole(File(name), text); }

std::optional<Checkpoint> RunDirectory::Resume(const std::map<std::string, std::string>& identity) const {
  for (const char* name : kRunFiles) InputFiles::RefuseAsOutput(File(name));
  if (!Has(kCheckpoint)) {
    if (Has(kFinalModel))
      Fail("{} exists already; choose another directory, or remove it to train anew", File(kFinalModel));
    RemovePartialFiles(path_);
    return std::nullopt;
  }
  InputFiles::AllowReplacing(File(kCheckpoint));
  Checkpoint checkpoint = ReadCheckpoint(File(kCheckpoint));
  std::vector<std::string> changes;
  for (const auto& [name, before] : checkpoint.identity) {
    const auto now = identity.find(name);
    if (now == identity.end() || now->second == before) continue;
    changes.push_back(name.starts_with("--")
                          ? fmt::format("{} was '{}' and is '{}'", name, before, now->second)
                          : fmt::format("the {} changed", name));
    if (name == "--randomizer-size") changes.back() += " (--memory-limit caps it)";
  }
  // The shares, and with them the data's digest, depend on the ranks.
  if (std::ranges::any_of(changes, [](const std::string& change) { return change.starts_with("--sync "); }))
    std::erase(changes, "the data changed");
  if (!changes.empty())
    Fail("{} holds another run: {}. Choose another directory, or remove this one to train anew",
         path_.string(), fmt::join(changes, "; "));
  RemovePartialFiles(path_);
  return checkpoint;
}

}  // namespace senone
