#include "bundle/kaldi_moments.h"

#include <algorithm>
#include <optional>
#include <sstream>
#include <string>

#include "base/text.h"
#include "bundle/run_files.h"
#include "io/feature_moments.h"
#include "io/text_table.h"

namespace senone {
namespace {

// The text of a small file, in lower case and on one line. Empty if there is no such file.
std::string OptionsIn(const std::filesystem::path& directory, std::string_view name) {
  std::string text;
  if (HasFile(directory, name))
    ForEachLine(FileIn(directory, name), [&](std::string_view line) { text += LowerCase(line) + " "; });
  std::ranges::replace(text, '_', '-');
  return std::string(Trimmed(text));
}

std::string ValueOfOption(const std::string& options, const std::string& name, std::string value) {
  std::istringstream words(options);
  for (std::string word; words >> word;) {
    if (word == name) value = "true";
    if (word.starts_with(name + "=")) value = word.substr(name.size() + 1);
  }
  return value;
}

}  // namespace

// The scripts run apply-cmvn, then add-deltas, each only if it has options, and then append the i-vector.
HostMatrix MomentsAfterKaldiCmvn(const std::filesystem::path& directory, int dim) {
  const std::string cmvn = OptionsIn(directory, "cmvn_opts"), deltas = OptionsIn(directory, "delta_opts");
  const auto is_on = [&](const std::string& name, const std::string& fallback) {
    const std::string value = ValueOfOption(cmvn, name, fallback);
    return value.starts_with('t') || value == "1";
  };
  if (cmvn.empty() || !is_on("--norm-means", "true")) return {};
  const auto count = [&](const std::string& text) {
    return std::clamp(TryParse<int>(text).value_or(0), 0, dim);
  };
  const int centred = dim - count(OptionsIn(directory, "ivector_dim"));
  const int orders = 1 + (deltas.empty() ? 0 : count(ValueOfOption(deltas, "--delta-order", "2")));
  const int scaled = is_on("--norm-vars", "false") ? centred / orders : 0;
  HostMatrix moments = HostMatrix::Zeros(2, dim);
  for (int c = 0; c < centred; ++c) moments(1, c) = c < scaled ? 1 : kUnknownDeviation;
  return moments;
}

}  // namespace senone
