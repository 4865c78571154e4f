#include "io/htk/normaliser.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/text.h"
#include "io/htk/conversion.h"
#include "io/value_reader.h"

namespace senone {

// `<CEPSNORM> <KIND>`, then any number of `<TAG> n` with n values, as HTK's HCompV writes means and
// variances.
void HtkNormaliser::Statistics::Read(const std::string& path) {
  path_.clear();
  kind_.reset();
  values_.clear();
  ReadWholeInput(Input::NameOfFile(path), [&](ValueReader& reader) {
    if (SameIgnoringCase(reader.PeekTag(), "<CEPSNORM>")) {
      reader.Token();
      if (!reader.PeekTag().ends_with('>')) Fail("expected a kind such as <MFCC_E> after <CEPSNORM>");
      const std::string kind = reader.Token();
      kind_ = HtkKind::Named(kind.substr(1, kind.size() - 2));
    }
    while (values_.empty()) {
      if (reader.PeekTag().empty()) Fail("expected {}, a count and so many values", tag_);
      const bool wanted = SameIgnoringCase(reader.Token(), tag_);
      for (int count = reader.Int(); count > 0; --count) {
        if (const float value = reader.Float(); wanted) values_.push_back(value);
      }
    }
    if (!AllFinite(values_)) Fail("{} holds NaN or infinity", tag_);
    if (tag_ != "<MEAN>" && std::ranges::min(values_) <= 0)
      Fail("{} holds a value that is not above 0", tag_);
  });
  path_ = path;
}

const std::vector<float>& HtkNormaliser::Statistics::In(const std::string& path, HtkKind kind, int ignored,
                                                        int count) {
  if (path != path_) Read(path);
  ignored |= HtkKind::kZeroMean | HtkKind::kStorage;
  if (kind_ && kind_->Without(ignored) != kind.Without(ignored))
    Fail("{} is for features of kind {}, but these are {}", path, kind_->Name(), kind.Name());
  if (std::ssize(values_) != count)
    Fail("{}: {} has {} values, but {} are needed", path, tag_, values_.size(), count);
  return values_;
}

void HtkNormaliser::Apply(HtkFeatures& converted, const std::string& logical_name,
                          const HtkOptions& options) {
  if (options.means.mask.empty() && options.variances.mask.empty() && options.global_scale.empty()) return;
  HostMatrix& frames = converted.frames;
  std::vector<float> means(frames.cols, 0), scales(frames.cols, 1);
  if (!options.means.mask.empty()) {
    std::ranges::copy(means_.In(options.means.PathFor(logical_name), converted.kind, HtkKind::kDerivatives,
                                NumStatics(converted, options)),
                      means.begin());
  }
  if (!options.variances.mask.empty()) {
    std::ranges::transform(
        variances_.In(options.variances.PathFor(logical_name), converted.kind, 0, frames.cols),
        scales.begin(), [](float variance) { return 1 / std::sqrt(variance); });
  }
  if (!options.global_scale.empty()) {
    std::ranges::transform(global_variances_.In(options.global_scale, converted.kind, 0, frames.cols), scales,
                           scales.begin(),
                           [](float variance, float scale) { return scale * std::sqrt(variance); });
  }
  for (int t = 0; t < frames.rows; ++t) {
    const std::span<float> frame = frames.Row(t);
    for (std::size_t c = 0; c < frame.size(); ++c) frame[c] = (frame[c] - means[c]) * scales[c];
  }
}

}  // namespace senone
