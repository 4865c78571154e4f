#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/htk/file.h"
#include "io/htk/options.h"

namespace senone {

// Applies the files of means and variances that the options name: CMEANMASK, VARSCALEMASK and VARSCALEFN.
class HtkNormaliser {
 public:
  void Apply(HtkFeatures& converted, const std::string& logical_name, const HtkOptions& options);

 private:
  // The values after one tag of a file. The last file is kept, as a speaker's utterances tend to come
  // together.
  class Statistics {
   public:
    explicit Statistics(std::string tag) : tag_(std::move(tag)) {}

    // Fails unless there are `count`, and the file's kind, if it states one, is `kind` but for `ignored`.
    const std::vector<float>& In(const std::string& path, HtkKind kind, int ignored, int count);

   private:
    void Read(const std::string& path);

    std::string tag_, path_;
    std::optional<HtkKind> kind_;
    std::vector<float> values_;
  };

  Statistics means_{"<MEAN>"}, variances_{"<VARIANCE>"}, global_variances_{"<VARSCALE>"};
};

}  // namespace senone
