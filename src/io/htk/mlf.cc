#include "io/htk/mlf.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "base/log.h"
#include "base/text.h"
#include "io/htk/names.h"
#include "io/text_table.h"

namespace senone {
namespace {

std::string PatternOn(std::string_view line) {
  const std::string_view pattern = Unquoted(line);
  const bool stands_alone =
      pattern.size() < line.size() ? !pattern.contains(line[0]) : std::ranges::none_of(line, IsBlank);
  if (!stands_alone) {
    Fail("expected a pattern such as \"*/name.lab\" on a line of its own, with no -> or =>, found {}",
         Quoted(line));
  }
  return NormalizedPath(line);
}

// The frame whose start is nearest.
std::int64_t FrameAt(std::int64_t time, int period) {
  return time / period + (time % period + period / 2) / period;
}

std::vector<std::string> ReadLabelMap(std::string_view name) {
  std::vector<std::string> labels;
  std::unordered_set<std::string> seen;
  const std::string file = ForEachWord(name, [&](std::string_view label) {
    if (!seen.insert(labels.emplace_back(label)).second) Fail("the label {} occurs twice", Quoted(label));
  });
  if (labels.empty()) Fail("{}: the label map is empty", file);
  return labels;
}

}  // namespace

Mlf::Mlf(std::string_view name, std::string_view label_map)
    : map_name_(label_map), labels_(ReadLabelMap(label_map)), num_mapped_(static_cast<int>(labels_.size())) {
  std::unordered_map<std::string, int> numbers;
  for (const std::string& label : labels_) numbers.emplace(label, numbers.size());
  std::optional<std::string> open_entry;
  const auto add_segment = [&](std::string_view line) {
    std::string_view rest = line;
    const std::int64_t start = TryParse<std::int64_t>(TakeWord(rest)).value_or(-1);
    const std::int64_t end = TryParse<std::int64_t>(TakeWord(rest)).value_or(-1);
    const auto [known, is_new] = numbers.try_emplace(std::string(TakeWord(rest)), numbers.size());
    if (start < 0 || end < start || known->first.empty()) {
      Fail(
          "in the entry {}: expected 'start end label', with whole and rising times in units of 100 ns, or "
          "'.', found {}",
          *open_entry, Quoted(line));
    }
    if (is_new) labels_.push_back(known->first);
    segments_.push_back({start, end, known->second});
  };
  name_ = ForEachLine(name, [&](std::string_view line) {
    if (line.starts_with('#')) return;
    if (!open_entry) {
      patterns_.Add(open_entry.emplace(PatternOn(line)));
      NoteExtension(*open_entry);
    } else if (line.starts_with('.')) {
      entry_bounds_.push_back(segments_.size());
      open_entry.reset();
    } else {
      add_segment(line);
    }
  });
  if (open_entry)
    Fail("{}: the last entry, {}, has no line '.' at its end; is it truncated?", name_, *open_entry);
}

void Mlf::NoteExtension(std::string_view pattern) {
  constexpr std::size_t kMostExtensions = 8;
  const std::string_view ending = pattern.substr(WithoutExtension(pattern).size());
  if (ending.size() > 1 && extensions_.size() < kMostExtensions &&
      std::ranges::count(extensions_, ending.substr(1)) == 0)
    extensions_.emplace_back(ending.substr(1));
}

std::optional<Posterior> Mlf::Find(const std::string& label_file, int frames, int period) const {
  constexpr int kUnlabelled = -1, kMostDroppedInSilence = 10;
  const std::optional<int> entry = patterns_.Find(label_file);
  if (!entry) return std::nullopt;
  if (period == 0) Fail("the features' header gives a frame period of 0, so times cannot be made frames");
  Posterior labels{std::vector<Target>(frames, {kUnlabelled, 1}), {}};
  std::int64_t labelled = 0;
  for (const Segment& segment :
       std::span(segments_).first(entry_bounds_[*entry + 1]).subspan(entry_bounds_[*entry])) {
    if (segment.label >= num_mapped_)
      Fail("the label {} is not in {}", Quoted(labels_[segment.label]), map_name_);
    const std::int64_t first = FrameAt(segment.start, period), end = FrameAt(segment.end, period);
    for (std::int64_t t = first; t < std::min<std::int64_t>(end, frames); ++t) {
      if (labels.targets[t].id != kUnlabelled) Fail("frame {} is labelled twice", t);
      labels.targets[t].id = segment.label;
    }
    if (first < end) labelled = std::max(labelled, end);
  }
  if (labelled - frames > kMostDroppedInSilence)
    Warn("{}: the labels of {} go on for {} frames after its {}", name_, label_file, labelled - frames,
         frames);
  labels.targets.resize(std::min<std::int64_t>(labelled, frames));
  for (const Target& target : labels.targets) {
    if (target.id == kUnlabelled) Fail("frame {} has no label", labels.NumFrames());
    labels.ends.push_back(labels.NumFrames() + 1);
  }
  return labels;
}

}  // namespace senone
