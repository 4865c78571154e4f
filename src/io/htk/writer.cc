#include "io/htk/writer.h"

#include <algorithm>
#include <filesystem>

#include "base/log.h"
#include "io/htk/file.h"

namespace senone {

std::string HtkWriter::Write(const UtteranceId& utterance, MatrixView<const float> frames) {
  namespace fs = std::filesystem;
  const std::string name = names_.Of(utterance);
  if (names_.directory) {
    const fs::path inside = Renaming{"", names_.extension}.Of(utterance);
    if (std::ranges::count(inside, "..") > 0)
      Fail("its name would lead out of the folder {}", *names_.directory);
    std::error_code reported_on_opening;
    fs::create_directories(fs::path(name).parent_path(), reported_on_opening);
  }
  if (const auto [file, is_new] = written_.emplace(fs::path(name).lexically_normal(), utterance.Name());
      !is_new)
    Fail("{} holds the output of {} already; give them names of their own, as NAME=FILE", name, file->second);
  Output output(Output::NameOfFile(name));
  WriteHtkFile(frames, utterance.period, order_, output);
  files_.Add(output, Durability::kCached);
  return name;
}

}  // namespace senone
