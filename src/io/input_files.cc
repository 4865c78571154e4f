#include "io/input_files.h"

#include <sys/stat.h>

#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace senone {
namespace {

using FileId = std::pair<dev_t, ino_t>;

struct ReadFile {
  std::string path;
  bool may_be_replaced;
};

std::mutex read_files_mutex;
std::optional<std::map<FileId, ReadFile>> read_files;

std::optional<FileId> RegularFileAt(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return {{status.st_dev, status.st_ino}};
}

void Record(const std::string& path, bool may_be_replaced) {
  const auto file = RegularFileAt(path);
  const std::scoped_lock lock(read_files_mutex);
  if (file && read_files)
    read_files->try_emplace(*file, ReadFile{path, false}).first->second.may_be_replaced |= may_be_replaced;
}

}  // namespace

InputFiles::InputFiles() { read_files.emplace(); }

InputFiles::~InputFiles() { read_files.reset(); }

void InputFiles::Add(const std::string& path) { Record(path, /*may_be_replaced=*/false); }

void InputFiles::AllowReplacing(std::string_view name) {
  Record(std::string(Trimmed(name)), /*may_be_replaced=*/true);
}

void InputFiles::RefuseAsOutput(const std::string& path) {
  const auto file = RegularFileAt(path);
  const std::scoped_lock lock(read_files_mutex);
  if (!file || !read_files) return;
  const auto found = read_files->find(*file);
  if (found == read_files->end() || found->second.may_be_replaced) return;
  const std::string& input = found->second.path;
  if (RegularFileAt(input) != file) return;  // The input has been deleted, and another file has its inode.
  Fail("the output {} is also an input{}; choose another name or folder", path,
       input == path ? "" : ", as " + input);
}

}  // namespace senone
