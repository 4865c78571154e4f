#include "data/corpus_folder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <fstream>

#include "base/log.h"

namespace senone {

CorpusFolder::CorpusFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "senone-corpus-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) FailWithErrno(pattern);
  path_ = pattern;
}

CorpusFolder::~CorpusFolder() { std::filesystem::remove_all(path_); }

std::string CorpusFolder::Archive(const std::string& name, const std::string& text) const {
  std::ofstream(path_ / name) << text;
  return "ark:" + (path_ / name).string();
}

DataOptions CorpusFolder::Write(const std::vector<AlignedUtterance>& utterances) const {
  std::string features, labels;
  for (std::size_t i = 0; i < utterances.size(); ++i) {
    const HostMatrix& matrix = utterances[i].features;
    features += fmt::format("u{} [", i);
    for (int t = 0; t < matrix.rows; ++t) features += fmt::format("\n{}", fmt::join(matrix.Row(t), " "));
    features += " ]\n";
    labels += fmt::format("u{} {}\n", i, fmt::join(utterances[i].labels, " "));
  }
  return {Archive("features", features), Archive("labels", labels), TargetFormat::kAlignment};
}

}  // namespace senone
