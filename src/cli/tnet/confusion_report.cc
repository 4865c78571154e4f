#include "cli/tnet/confusion_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "data/corpus.h"

namespace senone {
namespace {

struct LabelTally {
  std::int64_t frames = 0;
  double right = 0;
  std::vector<double> given;  // To each output; empty in the diagonal modes.

  void Add(int label, std::span<const float> outputs, bool soft) {
    const auto chosen = std::ranges::max_element(outputs) - outputs.begin();
    ++frames;
    right += soft ? outputs[label] : chosen == label ? 1.0F : 0.0F;
    if (given.empty()) return;
    if (soft) {
      std::ranges::transform(given, outputs, given.begin(), std::plus());
    } else {
      ++given[chosen];
    }
  }
};

}  // namespace

std::string ConfusionReport(ConfusionMode mode, const std::vector<std::string>& labels, ExampleReader& reader,
                            Forwarder& forwarder) {
  const bool soft = mode == ConfusionMode::kSoft || mode == ConfusionMode::kDiagonalSoft;
  const bool whole = mode == ConfusionMode::kSoft || mode == ConfusionMode::kMax;
  std::vector<LabelTally> tallies(labels.size(), {.given = std::vector<double>(whole ? labels.size() : 0)});
  for (Examples examples; !(examples = reader.Read(kWindowFrames)).lengths.empty();) {
    ForEachScoredFrame(examples, forwarder, [&](int label, std::span<const float> scores) {
      tallies[label].Add(label, scores, soft);
    });
  }
  std::string matrix = fmt::format("Row:label Col:hyp\nm {0} {0}\n", labels.size()), shares;
  for (std::size_t label = 0; label < labels.size(); ++label) {
    const LabelTally& tally = tallies[label];
    matrix += fmt::format("{:g}\n", fmt::join(tally.given, " "));
    shares += fmt::format("{:>30} {:10g}% [{:g}/{}]\n", labels[label],
                          100 * tally.right / static_cast<double>(std::max<std::int64_t>(tally.frames, 1)),
                          tally.right, tally.frames);
  }
  return whole ? matrix + shares : shares;
}

}  // namespace senone
