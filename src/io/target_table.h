// Where the targets of utterances are looked up: a table of Kaldi's, an MLF, or HTK files of dense rows.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/htk/names.h"
#include "io/posterior.h"
#include "io/skipped_entry.h"
#include "io/utterance_id.h"

namespace senone {

enum class TargetFormat : std::uint8_t { kAlignment, kPosterior, kMatrix, kText };

class TargetTable {
 public:
  // What is known before any target is read.
  struct Traits {
    std::string name;
    bool dense = false;                    // Every frame lists every output.
    bool by_logical_name = false;          // Else by key.
    std::vector<std::string> labels = {};  // Those of the label map, if there is one.
  };

  // `format` is that of a table of Kaldi's. An `mlf:` needs a label map, and nothing else takes one.
  static std::unique_ptr<TargetTable> Open(std::string_view rspecifier, TargetFormat format,
                                           const std::string& label_map,
                                           const Renaming& label_files = {{}, "lab"});
  // An HTK file for each utterance, named after it.
  static std::unique_ptr<TargetTable> InFiles(const Renaming& names);
  // Has every utterance, and no target in any frame.
  static std::unique_ptr<TargetTable> Blank();

  virtual ~TargetTable() = default;

  const Traits& GetTraits() const { return traits_; }
  std::string Where(const UtteranceId& utterance) const;  // For messages.

  // Null if there are none. Valid until the next call. Labels beyond the utterance's frames may be left out.
  virtual const Posterior* Find(const UtteranceId& utterance, int frames) = 0;

  // As in TableLookup.
  virtual void ExpectOnly(const KeyTest& /*is_expected*/) {}
  virtual void Forget(const UtteranceId& /*utterance*/) {}
  virtual void Finish() {}
  virtual std::vector<SkippedEntry> Skipped() const { return {}; }

 protected:
  Traits traits_;
};

}  // namespace senone
