#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>

#include "cli/tnet/tool.h"

namespace senone {

// A line on standard output that grows as utterances are taken up: by a dot for each, or by tenths of the
// list.
class TnetProgress {
 public:
  TnetProgress(const TnetTool& tool, bool dots)
      : dots_(dots),
        shares_(!dots && tool.Traces(TnetTool::kProgress)),
        total_(tool.Features().entries.size()) {}

  void Advance(std::size_t utterances) {
    const std::size_t tenths_before = Tenths();
    done_ += utterances;
    if (dots_) TnetTool::Print(std::string(utterances, '.'));
    if (shares_ && Tenths() > tenths_before) TnetTool::Print(fmt::format("{}% ", 10 * Tenths()));
  }

  void Finish() const {
    if (dots_ || shares_) TnetTool::Print("\n");
  }

 private:
  std::size_t Tenths() const { return done_ == 0 ? 0 : 10 * done_ / total_; }

  bool dots_, shares_;
  std::size_t total_, done_ = 0;
};

}  // namespace senone
