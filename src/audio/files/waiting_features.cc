#include "audio/files/waiting_features.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <span>
#include <string>
#include <utility>

#include "base/log.h"

namespace senone {
namespace {

// Unlike std::tmpfile, this heeds TMPDIR.
std::FILE* OpenNamelessFile() {
  std::string name = std::filesystem::temp_directory_path() / "senone-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) FailWithErrno("cannot make the temporary file " + name);
  unlink(name.c_str());
  std::FILE* const file = fdopen(descriptor, "w+");
  if (file == nullptr) FailWithErrno("cannot open a temporary file");
  return file;
}

}  // namespace

void WaitingFeatures::Put(int utterance, UtteranceFeatures features) {
  Entry& entry = entries_[utterance] = {std::move(features), std::nullopt};
  std::vector<float>& values = entry.utterance.features.values;
  const std::size_t bytes = std::span(values).size_bytes();
  if (bytes == 0 || bytes_ + bytes <= most_bytes_) {
    values.shrink_to_fit();
    bytes_ += bytes;
    return;
  }
  if (!file_) file_.reset(OpenNamelessFile());
  if (fseeko(file_.get(), file_end_, SEEK_SET) != 0 || std::fwrite(values.data(), bytes, 1, file_.get()) != 1)
    FailWithErrno("cannot keep features in a temporary file; set TMPDIR, or sort the segments by recording");
  entry.offset = std::exchange(file_end_, file_end_ + static_cast<std::int64_t>(bytes));
  ++num_in_file_;
  values = std::vector<float>();
}

UtteranceFeatures WaitingFeatures::Take(int utterance) {
  Entry entry = std::move(entries_.extract(utterance).mapped());
  HostMatrix& features = entry.utterance.features;
  if (!entry.offset) {
    bytes_ -= std::span(features.values).size_bytes();
    return std::move(entry.utterance);
  }
  features = HostMatrix::Zeros(features.rows, features.cols);
  if (fseeko(file_.get(), *entry.offset, SEEK_SET) != 0 ||
      std::fread(features.values.data(), std::span(features.values).size_bytes(), 1, file_.get()) != 1)
    FailWithErrno("cannot read features back from a temporary file");
  if (--num_in_file_ == 0) file_end_ = 0;
  return std::move(entry.utterance);
}

}  // namespace senone
