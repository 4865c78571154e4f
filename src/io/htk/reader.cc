#include "io/htk/reader.h"

#include "io/htk/conversion.h"
#include "io/input_files.h"

namespace senone {

HtkFeatures HtkReader::Read(const HtkEntry& entry) {
  HtkFeatures features = ReadHtkFile(entry, options_.margins, options_.ByteOrder());
  if (features.frames.rows == 0) return features;
  if (!target_kind_) target_kind_ = TargetKindFor(features.kind, options_);
  ConvertKind(features, *target_kind_, options_);
  normaliser_.Apply(features, entry.logical_name, options_);
  return features;
}

void ListHtkFiles(const HtkList& list, const HtkOptions& options) {
  InputFiles::Add(options.global_scale);
  for (const HtkEntry& entry : list.entries) {
    InputFiles::Add(entry.path);
    for (const MaskedFiles* masked : {&options.means, &options.variances}) {
      if (!masked->mask.empty()) InputFiles::Add(masked->PathFor(entry.logical_name));
    }
  }
}

}  // namespace senone
